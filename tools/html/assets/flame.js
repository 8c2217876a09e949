/* The flame graph, with the root at the top. */

/**
 * `many` counts the narrow children of `node` that it stands for; 0 if it is the node itself.
 * @typedef {{node: number, left: number, width: number, many: number, match: boolean}} Placed
 */

function showLegend() {
    const kinds = new Set(data.nodes.filter((_, i) => i % 3 === 1));
    const entries = data.comparison
        ? [['slower3', '▲ slower'], ['faster3', '▼ faster'],
            ['same', data.comparison.tested ? 'no significant change' : 'within 2% (not tested)']]
        : [['region', 'region'], ['function', 'sampled function'], ['kernel', 'kernel']]
            .filter((_, i) => kinds.has(Kind.REGION + i));
    byId('legend').append(...entries.map(([colour, text]) =>
        make('span', '', make('span', `swatch ${colour}`), text)));
}

function startFlame() {
    const frame = byId('flame');
    const rows = new Rows(frame, depth => make('div', '', ...levels[depth].map(makeFlameBox)));
    /** @type {Placed[][]} */
    let levels = [];
    /** @type {Map<number, number[]>} */
    const sorted = new Map();

    /**
     * The children that have any cost, the widest first.
     * @param {number} node
     */
    function widest(node) {
        const nodes = sorted.get(node) || children[node].filter(child => state.totals[child] > 0)
            .sort((a, b) => state.totals[b] - state.totals[a]);
        sorted.set(node, nodes);
        return nodes;
    }

    /** @param {Placed} above @param {number} scale */
    function placeChildren(above, scale) {
        /** @type {Placed[]} */
        const placed = [];
        const rest = { node: above.node, left: above.left, width: 0, many: 0, match: false };
        for (const node of above.many ? [] : widest(above.node)) {
            const width = state.totals[node] * scale;
            if (width >= LEAST_BOX_PIXELS) {
                placed.push({ node, left: rest.left, width, many: 0, match: isMatch(node) });
                rest.left += width;
            } else {
                rest.width += width;
                rest.many++;
                rest.match = rest.match || state.matchesWithin[node] > 0;
            }
        }
        return rest.width >= 1 || rest.match ? [...placed, rest] : placed;
    }

    /** @param {number} [wanted] A depth to bring into sight. */
    function layOut(wanted) {
        const width = rows.width;
        levels = lineage(state.zoom).map(node => [{ node, left: 0, width, many: 0, match: isMatch(node) }]);
        const scale = width / state.totals[state.zoom];
        for (let level = levels[levels.length - 1]; ;) {
            level = level.flatMap(above => placeChildren(above, scale));
            if (level.length === 0)
                break;
            levels.push(level);
        }
        byId('unzoom').toggleAttribute('disabled', state.zoom === 0);
        /* The page below would jump if a zoom made the graph shorter. */
        rows.show(levels.length, wanted);
        frame.style.minHeight = `${frame.clientHeight}px`;
    }

    /** @param {Placed} placed */
    function makeFlameBox({ node, left, width, many, match }) {
        const found = match ? ' match' : state.query ? ' dim' : '';
        const crowd = `${formatCount(many)} too narrow to draw`;
        const label = data.comparison ? `${nameOf(node)} ${changeText(node)}` : nameOf(node);
        const box = many
            ? makeBox(`many${found}`, left, Math.max(width, 2), crowd, `${crowd}; the tree lists them`)
            : makeBox(colourOf(node) + found + (node === state.chosen ? ' chosen' : ''), left, width,
                label, describe(node));
        box.addEventListener('click', () => {
            zoomTo(node);
            choose(node);
        });
        return box;
    }

    /* If the chosen node has no box, zooms as far as it takes to give it a legible one. */
    function follow() {
        const line = lineage(state.chosen);
        const total = state.totals[state.chosen];
        const width = rows.width;
        /** @param {number} zoom */
        const pixelsAt = zoom => total / state.totals[zoom] * width;
        const isAbove = lineage(state.zoom).includes(state.chosen);
        if (total > 0 && !isAbove && !(line.includes(state.zoom) && pixelsAt(state.zoom) >= LEAST_BOX_PIXELS))
            state.zoom = line.find(zoom => pixelsAt(zoom) >= width / 10) || 0;
        layOut(total > 0 ? depths[state.chosen] : -1);
    }

    /** @param {number | undefined} node */
    function go(node) {
        if (node !== undefined && node >= 0)
            choose(node);
    }

    /** @param {number} step */
    function goSideways(step) {
        const level = (levels[depths[state.chosen]] || []).filter(it => !it.many).map(it => it.node);
        const siblings = state.chosen > 0 ? widest(parentOf(state.chosen)) : [];
        go(siblings[siblings.indexOf(state.chosen) + step] || level[level.indexOf(state.chosen) + step]);
    }

    onKeys(frame, {
        ArrowUp: () => go(parentOf(state.chosen)),
        ArrowDown: () => go(widest(state.chosen)[0]),
        ArrowLeft: () => goSideways(-1),
        ArrowRight: () => goSideways(1),
        Enter: () => zoomTo(state.chosen),
        Backspace: () => zoomTo(Math.max(parentOf(state.zoom), 0)),
        Escape: () => zoomTo(0),
    });
    byId('unzoom').addEventListener('click', () => {
        frame.focus();
        zoomTo(0);
    });
    listen(['measure', 'zoom', 'query'], topic => {
        if (topic === 'measure') {
            sorted.clear();
            frame.style.minHeight = '';
        }
        while (state.zoom > 0 && state.totals[state.zoom] === 0)
            state.zoom = parentOf(state.zoom);
        layOut(topic === 'zoom' ? depths[state.zoom] : -1);
    });
    listen(['chosen'], follow);
    window.addEventListener('resize', () => layOut());
    showLegend();
}
