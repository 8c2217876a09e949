/* A parallel job's efficiencies, and who made whom wait. */

const MOST_REGIONS = 10;

/**
 * The elapsed time that perfect efficiency would save.
 * @param {number} node
 */
function lostNs(node) {
    const share = figure('parallel_percent', node) ?? figure('openmp_parallel_percent', node);
    return share === null ? 0 : (1 - share / 1e6) * Number(figure('elapsed_ns', node));
}

/** @param {number} node */
function makeRegionLink(node) {
    const path = lineage(node).filter(it => kindOf(it) === Kind.REGION).map(nameOf).join('/');
    return makeButton(path, 'link', () => {
        choose(node);
        byId('flame').focus();
        window.scrollTo(0, 0);
    });
}

function listEfficiencies() {
    const regions = [...Array(nodeCount).keys()].filter(node => kindOf(node) === Kind.REGION && lostNs(node) > 0)
        .sort((a, b) => lostNs(b) - lostNs(a));
    const shown = ['elapsed_ns', ...FACTORS, 'mpi_percent', 'mpi_wait_percent', 'mpi_parallel_percent',
        'openmp_parallel_percent'].flatMap(key => columns.get(key) || []);
    /** @param {number} node */
    const cells = node => shown.map(column => figureText(column.name, node));
    return shown.length === 0 ? [] : [
        makeTable([['Region', ...shown.map(column => column.heading)], ['(whole job)', ...cells(0)],
            ...regions.slice(0, MOST_REGIONS).map(node => [makeRegionLink(node), ...cells(node)])]),
        regions.length > MOST_REGIONS
            ? make('p', 'keys', `These lose most time, of ${countOf(regions.length, 'region')}.`) : '',
    ];
}

/** @param {Job} job */
function listDelays({ waiting, delays }) {
    const rows = delays.map(({ label, depth, isPath, cells }) =>
        [isPath ? makeReference(label, true) : make('span', depth > 1 ? 'below' : '', label), ...cells]);
    return !waiting ? [] : [
        make('h3', '', 'Who made whom wait'),
        make('p', '', waiting),
        rows.length === 0 ? ''
            : makeTable([['Region and late rank', 'Caused', '%', 'Computing%', 'Blocked%', 'No CPU%'], ...rows]),
        rows.length === 0 ? '' : make('p', 'keys', 'All of these are estimates. Caused is the other ranks\' waiting, ' +
            'summed; the rest of a row is its share of all waiting, and what the late rank was doing.'),
    ];
}

/** @param {Job} job */
function showJob(job) {
    byId('job').hidden = false;
    byId('job').append(...listEfficiencies(), ...job.notes.map(note => make('p', 'keys', note)), ...listDelays(job));
}
