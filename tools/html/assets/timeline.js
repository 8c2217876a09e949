/* A trace's slices over time: for each thread a title, and a row for each depth. */

/** @typedef {{track: number, depth: number, begin: number, end: number, name: number, flags: number,
 *     iteration: number}} Span */

/** @param {Span} span */
function spanLabel(span) {
    return span.flags & SliceFlag.ITERATION ? `iteration ${span.iteration}` : data.names[span.name];
}

/**
 * With as many decimals as tell apart times that are `step` apart.
 * @param {number} ns @param {number} step
 */
function formatMoment(ns, step) {
    const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.max(ns, step)) / 3)));
    const decimals = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1))));
    return `${(ns / 1000 ** power).toFixed(decimals)} ${['ns', 'µs', 'ms', 's'][power]}`;
}

/** @param {Span} span */
function describeSpan(span) {
    const duration = span.end - span.begin;
    const unseen = [span.flags & SliceFlag.BEGIN_UNSEEN ? ', began earlier' : '',
        span.flags & SliceFlag.END_UNSEEN ? ', ended later' : ''].join('');
    return `${spanLabel(span)}: ${formatDuration(duration)} at ${formatMoment(span.begin, duration / 10)}${unseen}`;
}

/** @param {NonNullable<Data['timeline']>} timeline */
function startTimeline({ tracks, slices, notes }) {
    const frame = byId('timeline');
    /** @type {Span[]} */
    const spans = slices.map(([track, depth, begin, duration, name, flags, iteration]) =>
        ({ track, depth, begin, end: begin + duration, name, flags, iteration }))
        .sort((a, b) => a.begin - b.begin || a.end - b.end);
    /** @type {Span[][][]} By track and depth. */
    const lanes = tracks.map(() => []);
    /** @type {Map<number, number>} By name: in order of appearance, so that neighbours differ. */
    const hues = new Map();
    for (const span of spans) {
        while (lanes[span.track].length <= span.depth)
            lanes[span.track].push([]);
        lanes[span.track][span.depth].push(span);
        if (!hues.has(span.name) && !(span.flags & SliceFlag.ITERATION))
            hues.set(span.name, hues.size % 6);
    }
    const lines = tracks.flatMap((title, track) => [title, ...lanes[track]]);
    const first = spans.length > 0 ? spans[0].begin : 0;
    const last = spans.reduce((latest, span) => Math.max(latest, span.end), first + 1);
    const view = { begin: first, length: last - first, width: 0 };
    /** @type {?Span} */
    let picked = null;
    let wasDragged = false;
    const rows = new Rows(frame, index => {
        const line = lines[index];
        return typeof line === 'string' ? make('div', 'track', line) : makeLane(line);
    });

    /** @param {number} ns */
    const pixelOf = ns => Math.max(0, Math.min(1, (ns - view.begin) / view.length)) * view.width;

    /** @param {Span[]} run One slice, or neighbours that are too short to draw apart. */
    function makeSliceBox(run) {
        const [span] = run;
        const end = run[run.length - 1].end;
        const crowd = countOf(run.length, 'short slice');
        const found = !state.query ? '' : run.some(it => state.nameMatches[it.name]) ? ' match' : ' dim';
        const hue = span.flags & SliceFlag.ITERATION ? 'group' : `hue${hues.get(span.name)}`;
        const colour = run.length > 1 ? 'many' : hue;
        const left = pixelOf(span.begin);
        const box = makeBox(colour + found + (span === picked ? ' chosen' : ''),
            left, Math.max(2, pixelOf(end) - left), run.length > 1 ? crowd : spanLabel(span),
            run.length > 1 ? `${crowd}; click to zoom in` : describeSpan(span));
        box.addEventListener('click', event => {
            if (wasDragged)
                return;
            if (run.length === 1)
                pick(span);
            else
                zoom(0.1, (event.clientX - frame.getBoundingClientRect().left) / view.width);
        });
        return box;
    }

    /** @param {Span[]} lane */
    function makeLane(lane) {
        const least = LEAST_BOX_PIXELS * view.length / view.width;
        /** @type {Span[][]} */
        const runs = [];
        let joinsUntil = -Infinity;
        for (const span of lane) {
            if (span.end < view.begin || span.begin > view.begin + view.length)
                continue;
            const isShort = span.end - span.begin < least;
            if (isShort && span.begin < joinsUntil)
                runs[runs.length - 1].push(span);
            else
                runs.push([span]);
            joinsUntil = isShort ? span.end + least : -Infinity;
        }
        return make('div', '', ...runs.map(makeSliceBox));
    }

    function drawAxis() {
        const rough = Math.max(1, view.length * 110 / view.width);
        const power = 10 ** Math.floor(Math.log10(rough));
        const step = power * ([1, 2, 5].find(times => power * times >= rough) || 10);
        const marks = [];
        for (let n = Math.ceil(view.begin / step); pixelOf(n * step) < view.width - 50 && marks.length < 99; n++) {
            const mark = make('span', '', formatMoment(n * step, step));
            mark.style.left = `${pixelOf(n * step)}px`;
            marks.push(mark);
        }
        byId('axis').replaceChildren(...marks);
    }

    /** @param {number} begin @param {number} length @param {number} [wanted] A row to bring into sight. */
    function show(begin, length, wanted) {
        view.length = Math.min(last - first, Math.max(length, 10));
        view.begin = Math.max(first, Math.min(begin, last - view.length));
        view.width = rows.width;
        drawAxis();
        rows.show(lines.length, wanted);
    }

    /** @param {number} factor @param {number} [pivot] From 0 at the left to 1 at the right. */
    function zoom(factor, pivot = 0.5) {
        show(view.begin + view.length * pivot * (1 - factor), view.length * factor);
    }

    /**
     * The names of its regions, from the outermost.
     * @param {Span} span
     */
    function pathOf(span) {
        const around = lanes[span.track].slice(0, span.depth)
            .flatMap(lane => lane.filter(it => it.begin <= span.begin && it.end >= span.end).slice(0, 1));
        return [...around, span].filter(it => !(it.flags & SliceFlag.ITERATION)).map(it => data.names[it.name]);
    }

    /** @param {Span} span @param {boolean} [keepChosen] */
    function pick(span, keepChosen = false) {
        const duration = span.end - span.begin;
        picked = span;
        byId('slice').textContent = describeSpan(span);
        show(span.begin - duration / 4, duration * 1.5, lines.indexOf(lanes[span.track][span.depth]));
        const regions = keepChosen ? [] : findRegions(pathOf(span));
        if (regions.length === 1)
            choose(regions[0]);
    }

    /**
     * To the next slice with the chosen region's name.
     * @param {1 | -1} step
     */
    function visit(step) {
        const name = nameOf(state.chosen);
        let i = picked ? spans.indexOf(picked) + step : step > 0 ? 0 : spans.length - 1;
        while (spans[i] && state.chosen > 0 && data.names[spans[i].name] !== name)
            i += step;
        if (spans[i])
            pick(spans[i], true);
    }

    /** @param {PointerEvent} down */
    function drag(down) {
        const begin = view.begin;
        const dragging = new AbortController();
        wasDragged = false;
        window.addEventListener('pointermove', move => {
            wasDragged = wasDragged || Math.abs(move.clientX - down.clientX) > 3;
            if (wasDragged)
                show(begin - (move.clientX - down.clientX) * view.length / view.width, view.length);
        }, { signal: dragging.signal });
        for (const end of ['pointerup', 'pointercancel'])
            window.addEventListener(end, () => dragging.abort(), { signal: dragging.signal });
    }

    const reset = () => show(first, Infinity);
    const redraw = () => show(view.begin, view.length);
    onKeys(frame, {
        'ArrowLeft': () => show(view.begin - view.length / 5, view.length),
        'ArrowRight': () => show(view.begin + view.length / 5, view.length),
        '+': () => zoom(0.5),
        '=': () => zoom(0.5),
        '-': () => zoom(2),
        'n': () => visit(1),
        'p': () => visit(-1),
        'Escape': reset,
    });
    frame.addEventListener('pointerdown', drag);
    frame.addEventListener('wheel', event => {
        if (!event.ctrlKey && !event.metaKey)
            return;
        event.preventDefault();
        zoom(event.deltaY < 0 ? 0.8 : 1.25, (event.clientX - frame.getBoundingClientRect().left) / view.width);
    }, { passive: false });
    byId('closer').addEventListener('click', () => zoom(0.5));
    byId('farther').addEventListener('click', () => zoom(2));
    byId('whole').addEventListener('click', reset);
    window.addEventListener('resize', redraw);
    listen(['measure', 'query'], redraw);
    byId('omissions').append(...makeItems(spans.length > 0 ? notes : ['The trace has no regions.', ...notes]));
    byId('timeline-section').hidden = false;
}
