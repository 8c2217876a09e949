/* The parts that are only read: the header, the advice, and the run's metadata. */

const MOST_LISTED = 10;

/** @param {string[]} items */
function abridge(items) {
    const more = items.length - MOST_LISTED;
    return more > 0 ? [...items.slice(0, MOST_LISTED), `and ${formatCount(more)} more`] : items;
}

/** @param {string} path */
const namesOfPath = path => (path.match(/(\\.|[^/])+/g) || []).map(name => name.replace(/\\([\\/])/g, '$1'));

/**
 * A path as advice has it, or a function's name.
 * @param {string} text @param {boolean} isPath
 */
function makeReference(text, isPath) {
    const names = namesOfPath(text);
    return makeButton(text, 'link', () => {
        const regions = isPath ? findRegions(names) : [];
        const search = /** @type {HTMLInputElement} */ (byId('search'));
        search.value = regions.length === 1 ? '' : isPath && names.pop() || text;
        setQuery(search.value);
        if (regions.length === 1)
            choose(regions[0]);
        byId('flame').focus();
        window.scrollTo(0, 0);
    });
}

/** @param {Advice['advice'][number]} piece */
function makePiece(piece) {
    const { evidence = [], regions = [], functions = [] } = piece;
    const source = piece.run ? `${piece.rule}, run ${piece.run}` : piece.rule;
    const links = [...regions.map(it => makeReference(it, true)), ...functions.map(it => makeReference(it, false))];
    return make('div', 'piece', make('b', '', `${piece.index.toFixed(0)}%`), make('div', '',
        make('h3', '', `${piece.title} `, make('span', 'faint', `[${source}]`)),
        make('ul', '', ...makeItems(evidence)),
        piece.try ? make('p', '', make('b', '', 'Try: '), piece.try) : '',
        piece.command ? make('p', '', make('b', '', 'More: '), make('code', '', piece.command)) : '',
        links.length > 0 ? make('p', '', make('b', '', 'Show: '), ...links) : ''));
}

/** @param {string} title @param {string[]} items */
function makeAside(title, items) {
    return items.length === 0 ? '' : make('details', '', make('summary', '', `${title} (${formatCount(items.length)})`),
        make('ul', '', ...makeItems(abridge(items))));
}

/** @param {Advice} advice */
function listAdvice({ advice, lacking, broken_rules: broken, set_aside: setAside, recordings, focus, cutoffs }) {
    const isPartial = recordings.some(it => it.other_programs.length > 0);
    return [
        make('p', 'faint', advice.length > 0 ? 'Each figure is the share of the time that is at stake.'
            : 'No rule found a fault in what was measured.', isPartial ? ` Only ${focus.program} was looked at.` : ''),
        ...advice.map(makePiece),
        cutoffs.hidden > 0 ? make('p', 'faint', `${countOf(cutoffs.hidden, 'lesser piece')} not shown.`) : '',
        makeAside('Runs', recordings.some(it => it.run > 1) ? recordings.map(it => `run ${it.run}: ${it.file}`) : []),
        makeAside('Not measured',
            lacking.map(it => `${it.rule} needs ${it.needs}${it.command ? `: ${it.command}` : ''}`)),
        makeAside('Files set aside', setAside.map(it => `${it.file}: ${it.reason}`)),
        makeAside('Broken rules', broken.map(it => `${it.rule}: ${it.message}`)),
    ];
}

function showNotes() {
    document.title = `${data.title} – cali-bpf`;
    byId('title').textContent = data.title;
    byId('facts').append(...(data.facts || []).map(fact => make('p', '', fact)));
    byId('remarks').append(...makeItems(data.remarks || []));
    byId('remarks').classList.toggle('alarm', data.alarm);
    byId('advice').hidden = Boolean(data.comparison);
    byId('advice').append(...data.advice ? listAdvice(data.advice) : [make('p', 'faint', data.noAdvice || '')]);
    byId('lists').append(...data.lists.filter(([, pairs]) => pairs.length > 0)
        .map(([title, pairs]) => make('div', '', make('h2', '', title), makePairs(pairs))));
}
