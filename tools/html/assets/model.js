/* The tree, and what the reader has chosen. Nothing recurses: a tree may be thousands deep. */

const nodeCount = data.nodes.length / 3;

/** @param {number} node */
const parentOf = node => data.nodes[3 * node];
/** @param {number} node */
const kindOf = node => data.nodes[3 * node + 1];
/** @param {number} node */
const nameOf = node => data.names[data.nodes[3 * node + 2]];

/** @type {number[][]} */
const children = Array.from({ length: nodeCount }, () => []);
const depths = new Int32Array(nodeCount);
for (let node = 1; node < nodeCount; node++) {
    children[parentOf(node)].push(node);
    depths[node] = depths[parentOf(node)] + 1;
}

/**
 * The node and those above it, the root first.
 * @param {number} node
 */
function lineage(node) {
    const nodes = [];
    for (; node >= 0; node = parentOf(node))
        nodes.push(node);
    return nodes.reverse();
}

/** @param {(node: number) => number} self */
function addUp(self) {
    const totals = new Float64Array(nodeCount);
    for (let node = nodeCount - 1; node >= 0; node--) {
        totals[node] += self(node);
        if (node > 0)
            totals[parentOf(node)] += totals[node];
    }
    return totals;
}

/* ---- Columns ---- */

const columns = new Map((data.columns || []).map(column => [column.name, column]));
/** @type {Map<string, Set<number>>} */
const roughNodes = new Map();

/** @param {string} name @param {number} node */
function figure(name, node) {
    const column = columns.get(name);
    return column && node < column.values.length ? column.values[node] : null;
}

/**
 * Empty if it was not measured.
 * @param {string} name @param {number} node
 */
function figureText(name, node) {
    const column = columns.get(name);
    if (!column)
        return '';
    const rough = roughNodes.get(name) || new Set(column.rough);
    roughNodes.set(name, rough);
    return (rough.has(node) ? '~' : '') + formatValue(column.unit, figure(name, node));
}

/* ---- Comparisons ---- */

/** @param {Change} change */
function readChange([name, isTime, before, after, percent, margin, p, verdict]) {
    /** @type {Unit} */
    const unit = isTime ? 'ns' : 'count';
    const grewFromZero = before === 0 && after !== null && after > 0;
    return { name: data.names[name], unit, before, after, margin, p, verdict,
        percent: grewFromZero ? Infinity : percent };
}

/**
 * Of the time, unless a measure is named.
 * @param {number} node @param {string} [name]
 */
function changeOf(node, name) {
    const change = (data.details[node].changes || []).find(it => !name || data.names[it[0]] === name);
    return readChange(change || [0, true, null, null, null, null, null, Verdict.UNTESTED]);
}

/** @param {?number} percent */
function formatPercent(percent) {
    if (percent === null || percent === Infinity)
        return percent === null ? '' : 'from 0';
    return percent === 0 ? '0%' : `${percent > 0 ? '+' : '−'}${Math.abs(percent).toFixed(1)}%`;
}

/** @param {?number} p */
function formatP(p) {
    return p === null ? '' : p < 0.001 ? '<0.001' : p.toFixed(3);
}

/**
 * 1 for slower, -1 for faster, and 0 for what may be noise.
 * @param {number} node
 */
function directionOf(node) {
    const { percent, verdict } = changeOf(node);
    if (data.details[node].presence)
        return data.details[node].presence === Presence.ADDED ? 1 : -1;
    if (verdict === Verdict.UNTESTED)
        return percent !== null && Math.abs(percent) >= 2 ? Math.sign(percent) : 0;
    return verdict === Verdict.HIGHER ? 1 : verdict === Verdict.LOWER ? -1 : 0;
}

/** @param {number} node */
function changeText(node) {
    const presence = data.details[node].presence;
    return ['▼ ', '', '▲ '][directionOf(node) + 1] +
        (presence ? ['added', 'gone'][presence - 1] : formatPercent(changeOf(node).percent));
}

/** @param {string} name @param {(change: ReturnType<readChange>) => ?number} pick @returns {Measure} */
function sideMeasure(name, pick) {
    const inclusive = data.details.map((_, node) =>
        node > 0 && kindOf(node) === Kind.GROUP ? 0 : pick(changeOf(node)) || 0);
    const self = inclusive.slice();
    for (let node = 1; node < nodeCount; node++)
        self[parentOf(node)] -= inclusive[node];
    return { name, unit: 'ns', sampled: false, estimated: false, self: self.map(ns => Math.max(ns, 0)) };
}

/**
 * The class that colours a node.
 * @param {number} node
 */
function colourOf(node) {
    if (!data.comparison)
        return ['group', 'region', 'function', 'kernel'][kindOf(node)];
    const size = data.details[node].presence ? Infinity : Math.abs(changeOf(node).percent || 0);
    const step = size < 10 ? 1 : size < 30 ? 2 : 3;
    return [`faster${step}`, 'same', `slower${step}`][directionOf(node) + 1];
}

/* ---- What is chosen ---- */

const measures = data.comparison
    ? [sideMeasure('new time', change => change.after), sideMeasure('old time', change => change.before)]
    : data.measures || [{ name: 'nothing', unit: 'count', sampled: false, estimated: false, self: [] }];

/** @param {Measure} measure */
function measureLabel(measure) {
    const name = measure.name === 'time' ? 'wall time' : measure.name;
    return name + (measure.sampled ? ' (sampled)' : measure.estimated ? ' (partly estimated)' : '');
}

/** @typedef {'measure' | 'chosen' | 'zoom' | 'query'} Topic */

const state = {
    measure: measures[0],
    totals: new Float64Array(0),
    chosen: 0,
    zoom: 0,
    query: '',
    /* By name: whether it has the query in it. */
    nameMatches: new Uint8Array(0),
    /* By node: how many match, of it and those below. */
    matchesWithin: new Float64Array(0),
    /** @type {[Topic[], (topic: Topic) => void][]} */
    listeners: [],
};

/** @param {Topic[]} topics @param {(topic: Topic) => void} listener */
function listen(topics, listener) {
    state.listeners.push([topics, listener]);
}

/** @param {Topic} topic */
function announce(topic) {
    for (const [topics, listener] of state.listeners)
        if (topics.includes(topic))
            listener(topic);
}

/** @param {number} node */
const selfOf = node => (state.measure.column ? figure(state.measure.column, node) : state.measure.self[node]) || 0;
/** @param {number} node */
const isMatch = node => node > 0 && state.nameMatches[data.nodes[3 * node + 2]] === 1;
/**
 * Functions have samples and nothing else.
 * @param {number} node
 */
const isMeasured = node => state.measure.sampled || kindOf(node) <= Kind.REGION;

/** @param {Measure} measure */
function setMeasure(measure) {
    state.measure = measure;
    state.totals = addUp(selfOf);
    announce('measure');
}

/** @param {number} node */
function choose(node) {
    state.chosen = node;
    announce('chosen');
}

/** @param {number} node */
function zoomTo(node) {
    state.zoom = node;
    announce('zoom');
}

/** @param {string} query */
function setQuery(query) {
    state.query = query.toLowerCase();
    state.nameMatches = Uint8Array.from(data.names, name =>
        Number(query !== '' && name.toLowerCase().includes(state.query)));
    state.matchesWithin = addUp(node => Number(isMatch(node)));
    announce('query');
}

/**
 * In one line, for a tip or a screen reader.
 * @param {number} node
 */
function describe(node) {
    if (data.comparison) {
        const { before, after } = changeOf(node);
        const times = [before, after].map(ns => formatValue('ns', ns) || 'none');
        return `${nameOf(node)}: ${times.join(' → ')} ${changeText(node)}`;
    }
    if (!isMeasured(node))
        return nameOf(node);
    const total = state.totals[node];
    return `${nameOf(node)}: ${formatValue(state.measure.unit, total)}, ` +
        `${formatShare(total, state.totals[0])} of ${measureLabel(state.measure)}`;
}

/**
 * The regions with these names from the outermost, one for each group.
 * @param {string[]} names
 */
function findRegions(names) {
    let nodes = [0, ...children[0].filter(node => kindOf(node) === Kind.GROUP)];
    for (const name of names)
        nodes = nodes.flatMap(node => children[node])
            .filter(node => kindOf(node) === Kind.REGION && nameOf(node) === name);
    return nodes;
}
