/* The controls above the views, and the start. */

function startTheme() {
    const system = window.matchMedia('(prefers-color-scheme: dark)');
    const root = document.documentElement;
    /** @param {boolean} dark */
    const paint = dark => {
        root.dataset.theme = dark ? 'dark' : 'light';
        byId('theme').textContent = dark ? 'Light' : 'Dark';
    };
    byId('theme').addEventListener('click', () => paint(root.dataset.theme !== 'dark'));
    system.addEventListener('change', () => paint(system.matches));
    paint(system.matches);
}

function startMeasures() {
    const select = /** @type {HTMLSelectElement} */ (byId('measure'));
    select.append(...measures.map(measure => make('option', '', measureLabel(measure))));
    select.addEventListener('change', () => setMeasure(measures[select.selectedIndex]));
}

/** The matches, the costliest first, and their cost, with one inside another counted once. */
function listMatches() {
    const nodes = [];
    const isCounted = new Uint8Array(nodeCount);
    let total = 0;
    for (let node = 1; node < nodeCount; node++) {
        isCounted[node] = isCounted[parentOf(node)];
        if (!isMatch(node) || !isMeasured(node))
            continue;
        nodes.push(node);
        total += isCounted[node] ? 0 : state.totals[node];
        isCounted[node] = 1;
    }
    return { nodes: nodes.sort((a, b) => state.totals[b] - state.totals[a]), total };
}

function startSearch() {
    const search = /** @type {HTMLInputElement} */ (byId('search'));
    /** @type {number[]} */
    let matches = [];
    let at = -1;
    listen(['query', 'measure'], () => {
        const { nodes, total } = listMatches();
        matches = nodes;
        at = -1;
        byId('found').textContent = !state.query ? ''
            : nodes.length > 0 ? `${countOf(nodes.length, 'match', 'matches')}, ` +
                `${formatShare(total, state.totals[0])} of ${measureLabel(state.measure)}. Enter goes to the next.`
                : state.matchesWithin[0] > 0 ? 'Only sampled functions match; choose a sampled width.' : 'No match.';
    });
    search.addEventListener('input', () => setQuery(search.value));
    search.addEventListener('keydown', event => {
        if (event.key === 'Enter' && matches.length > 0) {
            at = (event.shiftKey ? Math.max(at, 0) + matches.length - 1 : at + 1) % matches.length;
            choose(matches[at]);
        } else if (event.key === 'Escape') {
            setQuery(search.value = '');
        }
    });
    document.addEventListener('keydown', event => {
        if (event.key !== '/' || event.target === search || event.ctrlKey || event.metaKey)
            return;
        event.preventDefault();
        search.focus();
        search.select();
    });
}

/** The region that made ranks wait most, or has most time of its own, or the largest change in that. */
function mostTelling() {
    const delay = data.job && data.job.delays[0];
    const [late] = delay && delay.isPath ? findRegions(namesOfPath(delay.label)) : [];
    if (late)
        return late;
    /** @param {number} node */
    const weigh = node => data.comparison
        ? Math.abs(directionOf(node) * (measures[0].self[node] - measures[1].self[node]))
        : figure('self_ns', node) || 0;
    let best = 0;
    for (let node = 1, most = 0; node < nodeCount; node++)
        if (kindOf(node) === Kind.REGION && weigh(node) > most)
            [best, most] = [node, weigh(node)];
    return best;
}

startTheme();
showNotes();
if (data.job)
    showJob(data.job);
startMeasures();
startSearch();
startFlame();
startTable();
startDetail();
if (data.timeline)
    startTimeline(data.timeline);
state.chosen = mostTelling();
setMeasure(measures[0]);
