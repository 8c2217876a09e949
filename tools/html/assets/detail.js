/* The panel of the chosen node. */

const MOST_CRUMBS = 8;
const FACTORS = ['parallel_percent', 'load_balance_percent', 'communication_percent'];

/** @param {number} node */
function makeCrumbs(node) {
    const above = lineage(node).slice(0, -1);
    return make('div', 'faint', above.length > MOST_CRUMBS ? '… / ' : '',
        ...above.slice(-MOST_CRUMBS).flatMap(it => [makeButton(nameOf(it), 'link', () => {
            choose(it);
            byId('detail').focus();
        }), ' / ']));
}

/**
 * Those without a value are left out.
 * @param {string[][]} pairs
 */
function makeTiles(pairs) {
    return make('div', 'tiles', ...pairs.filter(pair => pair[1])
        .map(([label, value]) => make('div', '', label, make('b', '', value))));
}

/** @param {string} id @param {string} title @param {Change[]} changes */
function changesChart(id, title, changes) {
    const tested = Boolean(data.comparison && data.comparison.tested);
    const lines = changes.map(readChange).map(it => [it.name.replace(/_ns$/, '').replace(/_/g, ' '),
        formatValue(it.unit, it.before), formatValue(it.unit, it.after),
        formatPercent(it.percent) + (it.verdict >= Verdict.HIGHER ? ' *' : '')]);
    const table = makeTable([['', 'Old', 'New', 'Change'], ...lines]);
    return changes.length === 0 ? [] : makeChart(id, title, table,
        tested ? make('p', 'keys', '* Significant: p is below 0.05, with Holm\'s correction.') : '');
}

/** @param {number} node */
function comparisonDetail(node) {
    const { before, after, margin, p } = changeOf(node);
    const command = node === 0 && data.comparison && data.comparison.command;
    return [
        makeTiles([['Old', formatValue('ns', before)], ['New', formatValue('ns', after)],
            ['Change', changeText(node)], ['95% interval', margin === null ? '' : `±${margin.toFixed(1)}%`],
            ['p', formatP(p)]]),
        ...changesChart('changes', 'Every measure', data.details[node].changes || []),
        ...changesChart('command', 'The whole command', command && command.changes || []),
    ];
}

/** @param {number} node */
function profileDetail(node) {
    const detail = data.details[node];
    const { unit } = state.measure;
    /** @param {string} key */
    const tile = key => [(columns.get(key) || { heading: '' }).heading, figureText(key, node)];
    const total = state.totals[node];
    const open = figure('open', node);
    const hasOnlyCost = figure('inclusive_ns', node) === null && total > 0;
    const tiles = hasOnlyCost
        ? [['Total', formatValue(unit, total)], ['Share', formatShare(total, state.totals[0])],
            ['Own', formatValue(unit, selfOf(node))]]
        : ['inclusive_ns', 'self_ns', 'count', 'p50_ns', 'p99_ns', 'max_ns'].map(tile);
    /** @type {[string, string][]} */
    const all = [];
    for (const column of columns.values())
        if (figure(column.name, node) !== null)
            all.push([column.heading, figureText(column.name, node)]);
    return [
        detail.module === undefined ? '' : make('p', 'faint', `in ${data.names[detail.module]}`),
        makeTiles([...tiles, ...[...FACTORS, 'mpi.wait.ns', 'mpi.bytes.sent', 'mpi.bytes.received'].map(tile)]),
        hasOnlyCost ? make('p', 'keys', `Of ${measureLabel(state.measure)}.`) : '',
        open ? make('p', 'keys', `${countOf(open, 'visit')} had not ended.`) : '',
        ...histogramChart('visit', detail.iterations ? undefined : detail.visits),
        ...seriesChart(detail.series),
        ...histogramChart('iteration', detail.iterations),
        ...splitChart(node),
        ...spreadChart(node, 'rank', detail.ranks),
        ...spreadChart(node, 'thread', detail.threads),
        ...histogramChart('visit', detail.iterations ? detail.visits : undefined),
        all.length > 0 ? make('details', '', make('summary', '', 'All figures'), makePairs(all)) : '',
    ];
}

function startDetail() {
    const panel = byId('detail');
    listen(['measure', 'chosen'], () => {
        const node = state.chosen;
        const wasOpen = panel.querySelector('details[open]') !== null;
        panel.replaceChildren(makeCrumbs(node), make('h2', '', nameOf(node)),
            ...data.comparison ? comparisonDetail(node) : profileDetail(node));
        for (const details of panel.querySelectorAll('details'))
            details.open = wasOpen;
        byId('spoken').textContent = describe(node);
    });
}
