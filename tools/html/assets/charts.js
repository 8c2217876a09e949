/* The charts of the chosen region. Each gives its elements, or none if nothing was measured. */

const MOST_BARS = 48;

/** @param {string} id @param {string} title @param {...(Node | string)} content */
function makeChart(id, title, ...content) {
    const chart = make('div', '', make('h3', '', title), ...content);
    chart.id = id;
    return [chart];
}

/**
 * Heights are from 0 to 1.
 * @param {{tip: string, height: number, peak?: number}[]} bars
 */
function makePlot(bars) {
    return make('div', 'plot', ...bars.map(({ tip, height, peak }) => {
        const slot = make('div', '');
        slot.title = tip;
        if (height > 0)
            slot.appendChild(make('i', '')).style.height = `${100 * height}%`;
        if (peak)
            slot.appendChild(make('i', 'peak')).style.height = `${100 * peak}%`;
        return slot;
    }));
}

/** @param {string[]} texts */
function makeEnds(...texts) {
    return make('div', 'ends', ...texts.map(text => make('span', '', text)));
}

/** @param {'visit' | 'iteration'} what @param {number[] | undefined} numbers */
function histogramChart(what, numbers) {
    if (!numbers || numbers[0] < 2)
        return [];
    const [count, least, greatest, ...pairs] = numbers;
    const starts = data.bucketStarts || [];
    const first = pairs[0];
    const span = pairs.length > 0 ? pairs[pairs.length - 2] - first + 1 : 0;
    const step = Math.ceil(span / MOST_BARS) || 1;
    /** @type {number[]} */
    const counts = new Array(Math.ceil(span / step)).fill(0);
    for (let i = 0; i < pairs.length; i += 2)
        counts[Math.floor((pairs[i] - first) / step)] += pairs[i + 1];
    const tallest = Math.max(0, ...counts);
    const missing = count - counts.reduce((sum, n) => sum + n, 0);
    /** @param {number} bar */
    const edge = bar => formatDuration(Math.max(least, Math.min(greatest,
        starts[Math.min(first + bar * step, starts.length - 1)])));
    const plot = counts.length === 0 ? [] : [
        makePlot(counts.map((n, bar) =>
            ({ height: n / tallest, tip: `${edge(bar)} to ${edge(bar + 1)}: ${countOf(n, what)}` }))),
        makeEnds(edge(0), `log scale; tallest ${formatCount(tallest)}`, edge(counts.length))];
    return makeChart(`${what}-histogram`, `Latency of ${countOf(count, what)}`, ...plot,
        missing > 0 ? make('p', 'faint', `The histogram lacks ${formatCount(missing)} of them.`) : '');
}

/** @param {Detail['series']} spans */
function seriesChart(spans) {
    if (!spans)
        return [];
    const top = Math.max(1, ...spans.map(span => span[3] ?? span[2] / span[1]));
    const single = spans.every(span => span[1] === 1);
    const bars = spans.map(([first, count, sum, greatest]) => ({
        height: sum / count / top,
        peak: single ? 0 : (greatest ?? 0) / top,
        tip: count === 1 ? `iteration ${first}: ${formatDuration(sum)}`
            : `${countOf(count, 'iteration')} from ${first}: mean ${formatDuration(sum / count || 0)}` +
              (greatest === null ? '' : `, longest ${formatDuration(greatest)}`),
    }));
    const scale = single ? `longest ${formatDuration(top)}`
        : spans[0][3] === null ? `bar: mean (up to ${formatDuration(top)})`
            : `bar: mean; line: longest (${formatDuration(top)})`;
    return makeChart('series', 'Iterations over time', makePlot(bars),
        makeEnds(`#${spans[0][0]}`, scale, `#${spans[spans.length - 1][0]}${single ? '' : '…'}`));
}

/** @type {Map<string, Float64Array>} */
const inclusiveSums = new Map();

/**
 * Null if any time in or below the node came without it.
 * @param {string} name @param {number} node
 */
function inclusiveFigure(name, node) {
    const sums = inclusiveSums.get(name) || addUp(below => {
        const value = figure(name, below);
        return value !== null ? value : figure('self_ns', below) ? NaN : 0;
    });
    inclusiveSums.set(name, sums);
    return columns.has(name) && !Number.isNaN(sums[node]) ? sums[node] : null;
}

/** @param {number} node @param {boolean} inclusive */
function makeSplit(node, inclusive) {
    /** @param {string} colour @param {string} label @param {string} name */
    const running = (colour, label, name) => {
        const column = inclusive ? `inclusive_${name}` : name;
        return { colour, label, ns: figure(column, node), text: figureText(column, node) };
    };
    /** @param {string} colour @param {string} label @param {string} name */
    const idle = (colour, label, name) => {
        const ns = (inclusive ? inclusiveFigure : figure)(name, node);
        return { colour, label, ns, text: formatValue('ns', ns) };
    };
    const user = running('user', 'user', 'user_ns');
    const cpu = user.ns === null ? [running('user', 'on a CPU', 'cpu_ns')]
        : [user, running('system', 'system', 'system_ns')];
    const parts = [...cpu, idle('blocked', 'blocked', 'blocked_ns'), idle('waiting', 'waiting', 'runqueue_ns')]
        .filter(part => part.ns !== null);
    const whole = parts.reduce((sum, part) => sum + Number(part.ns), 0);
    if (cpu[0].ns === null || whole === 0)
        return [];
    const stack = make('div', 'stack');
    for (const part of parts.filter(it => it.ns)) {
        const piece = stack.appendChild(make('div', part.colour));
        piece.style.width = `${100 * Number(part.ns) / whole}%`;
        piece.title = `${part.label}: ${formatShare(Number(part.ns), whole)}`;
    }
    return [make('div', 'faint', inclusive ? 'With the regions in it' : 'Itself'), stack,
        make('div', 'parts', ...parts.map(part => make('div', '',
            make('span', '', make('span', `swatch ${part.colour}`), part.label), make('span', '', part.text))))];
}

/** @param {number} node */
function splitChart(node) {
    const isOuter = children[node].some(child => kindOf(child) === Kind.REGION);
    const bars = [...isOuter ? makeSplit(node, true) : [], ...makeSplit(node, false)];
    const isRough = bars.some(bar => String(bar.textContent).includes('~'));
    return bars.length === 0 ? [] : makeChart('split', 'Where the time went', ...bars,
        make('p', 'keys', 'Waiting is for a CPU.', isRough ? ' ~ marks a split from under 100 ticks.' : ''));
}

/** @param {string} label @param {number} ns @param {number} longest */
function makeMember(label, ns, longest) {
    const row = make('div', 'member', make('span', '', label), make('span', '', formatDuration(ns)));
    row.style.setProperty('--part', `${100 * ns / (longest || 1)}%`);
    row.title = label;
    return row;
}

/**
 * Of ranks that were added up before they were written.
 * @param {number} node
 */
function rankRangeChart(node) {
    const [longest, mean, shortest] = ['rank_max_ns', 'rank_mean_ns', 'rank_min_ns'].map(key => figure(key, node));
    if (longest === null || !mean)
        return [];
    const count = figure('ranks', node);
    return makeChart('ranks', `Inclusive time in ${count === null ? 'ranks' : countOf(count, 'rank')}`,
        makeMember('Longest', longest, longest), makeMember('Mean', mean, longest),
        shortest === null ? '' : makeMember('Shortest', shortest, longest),
        make('p', 'keys', `The longest is ${(longest / mean).toFixed(2)} times the mean.`));
}

/** @param {number} node @param {'thread' | 'rank'} what @param {Spread | undefined} spread */
function spreadChart(node, what, spread) {
    if (!spread)
        return what === 'rank' ? rankRangeChart(node) : [];
    const { shown, gap = [0, 0], pooled } = spread;
    const count = shown.length / 2 + gap[1];
    const rows = [];
    for (let i = 0; i < shown.length; i += 2) {
        const label = what === 'rank' ? `Rank ${shown[i]}` : data.names[shown[i]];
        if (gap[1] > 0 && i === 2 * gap[0])
            rows.push(make('p', 'faint', `${formatCount(gap[1])} more in between`));
        rows.push(makeMember(label, shown[i + 1], shown[1]));
    }
    const mean = what === 'rank' ? figure('rank_mean_ns', node) : Number(figure('inclusive_ns', node)) / count;
    // Of a large job, only some ranks are kept whole.
    const all = what === 'rank' ? Number(figure('ranks', node) ?? count) : count;
    const longest = all > count ? Number(figure('rank_max_ns', node)) : shown[1];
    const members = all > count ? `${formatCount(count)} of ${countOf(all, what)}` : countOf(count, what);
    const balance = !mean || pooled || count < 2 ? ''
        : `Mean ${formatDuration(mean)}; the longest is ${(longest / mean).toFixed(2)} times that.`;
    return makeChart(`${what}s`, `Inclusive time in ${pooled ? 'threads' : members}`, ...rows,
        make('p', 'keys', balance));
}
