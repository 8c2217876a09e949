/* The tree table. Sorting orders siblings; a search leaves the matches and what is above them. */

/**
 * @typedef {object} Field
 * @property {string} heading
 * @property {(node: number) => ?number} value
 * @property {(node: number) => string} text
 */

/** @param {string} heading @param {Unit} unit @param {Field['value']} value @returns {Field} */
function makeField(heading, unit, value) {
    return { heading, value, text: node => formatValue(unit, value(node)) };
}

/** @returns {Field[]} */
function comparisonFields() {
    /** @param {number} node */
    const difference = node => {
        const { before, after } = changeOf(node);
        const isKnown = data.details[node].presence || before !== null && after !== null;
        return isKnown ? Number(after) - Number(before) : null;
    };
    /** @param {?number} ns */
    const signed = ns => ns ? (ns > 0 ? '+' : '−') + formatDuration(Math.abs(ns)) : formatValue('ns', ns);
    /** @type {Field[]} */
    const fields = [
        makeField('New', 'ns', node => changeOf(node).after),
        makeField('Old', 'ns', node => changeOf(node).before),
        { heading: 'Difference', value: difference, text: node => signed(difference(node)) },
        { heading: 'Change', value: node => changeOf(node).percent, text: changeText },
        { heading: 'p', value: node => changeOf(node).p, text: node => formatP(changeOf(node).p) },
        makeField('New calls', 'count', node => changeOf(node, 'count').after),
        makeField('Old calls', 'count', node => changeOf(node, 'count').before),
    ];
    return fields.filter(field => field.heading !== 'p' || data.comparison && data.comparison.tested);
}

/** @returns {Field[]} */
function profileFields() {
    const { name, unit, sampled } = state.measure;
    const own = name === 'time' ? [] : [
        makeField('Total', unit, node => state.totals[node]),
        makeField('Own', unit, node => kindOf(node) > (sampled ? Kind.REGION : Kind.GROUP) ? selfOf(node) : null),
    ];
    const names = own.length > 0 ? ['inclusive_ns', 'self_ns', 'count', 'mean_ns', 'p99_ns']
        : ['inclusive_ns', 'percent', 'self_ns', 'count', 'mean_ns', 'p99_ns', 'max_ns'];
    byId('table-note').textContent = own.length === 0 ? ''
        : `Total and Own are of ${measureLabel(state.measure)}; the other times are wall time.`;
    return own.concat(names.flatMap(key => {
        const column = columns.get(key);
        return column ? [makeField(column.heading, column.unit, node => figure(key, node))] : [];
    }));
}

/**
 * Names give way, numbers never do.
 * @param {Field} field
 */
function pixelsFor(field) {
    let widest = 0;
    for (let node = 0, most = 0; node < nodeCount; node++) {
        const size = Math.abs(field.value(node) || 0);
        if (size > most && size < Infinity)
            [widest, most] = [node, size];
    }
    return Math.max(88, 16 + 9.5 * field.text(widest).length);
}

function startTable() {
    const table = byId('table');
    const rows = new Rows(byId('lines'), makeLine);
    const isOpen = Uint8Array.from(children, (below, node) =>
        Number(node === 0 || below.some(child => kindOf(child) <= Kind.REGION)));
    /* A search has folds of its own, and leaves the others as they were. */
    let folds = isOpen;
    /** @type {Field[]} */
    let fields = [];
    /** @type {number[]} */
    let widths = [];
    /** @type {number[]} */
    let lines = [];
    const order = { field: 0, descending: true }; /* -1 is the name */

    /** @param {number} node */
    const isListed = node => isMeasured(node) &&
        (!state.query || state.matchesWithin[node] > 0 || isWithinMatch[node] === 1);
    const isWithinMatch = new Uint8Array(nodeCount);

    /**
     * What was not measured comes last either way.
     * @param {number[]} nodes
     */
    function sort(nodes) {
        const sign = order.descending ? -1 : 1;
        /** @type {(node: number) => string | number | null} */
        const keyOf = order.field < 0 ? node => nameOf(node).toLowerCase() : fields[order.field].value;
        return nodes.map(node => ({ node, key: keyOf(node) })).sort((a, b) => {
            if (a.key === null || b.key === null)
                return Number(a.key === null) - Number(b.key === null);
            return sign * (Number(a.key > b.key) - Number(a.key < b.key));
        }).map(entry => entry.node);
    }

    function list() {
        lines = [];
        for (const waiting = [0]; waiting.length > 0;) {
            const node = /** @type {number} */ (waiting.pop());
            lines.push(node);
            if (folds[node] && children[node].length > 0)
                for (const child of sort(children[node].filter(isListed)).reverse())
                    waiting.push(child);
        }
    }

    function show() {
        const index = lines.indexOf(state.chosen);
        rows.show(lines.length, index);
        table.setAttribute('aria-rowcount', String(lines.length + 1));
        table.setAttribute('aria-activedescendant', index < 0 ? '' : `line-${state.chosen}`);
    }

    /**
     * A chain of only children opens at once, as at the start of each stack.
     * @param {number} node @param {boolean} open
     */
    function fold(node, open) {
        folds[node] = Number(open);
        for (let below = node; open && children[below].length === 1;) {
            below = children[below][0];
            folds[below] = 1;
        }
        list();
        rows.show(lines.length);
    }

    /** @param {boolean} open */
    function foldAll(open) {
        folds.fill(Number(open));
        folds[0] = 1;
        list();
        rows.show(lines.length);
    }

    /** @param {number} node */
    function makeName(node) {
        const twist = make('span', 'twist', !children[node].some(isListed) ? '' : folds[node] ? '▾' : '▸');
        twist.style.marginLeft = `${14 * Math.min(depths[node], 10) + 3 * Math.log2(depths[node] + 1)}px`;
        twist.setAttribute('aria-hidden', 'true');
        twist.addEventListener('click', () => fold(node, !folds[node]));
        const depth = depths[node] > 10 ? make('span', 'faint', `${depths[node]} `) : '';
        const cell = make('div', '', twist, depth, make('span', `swatch ${colourOf(node)}`),
            make(isMatch(node) ? 'mark' : 'span', 'name', nameOf(node)));
        cell.title = nameOf(node);
        return cell;
    }

    /** @param {HTMLElement[]} cells The name's, and then one for each field. */
    function fit(cells) {
        widths.forEach((pixels, field) => cells[field + 1].style.setProperty('flex-basis', `${pixels}px`));
        return cells;
    }

    /** @param {number} index */
    function makeLine(index) {
        const node = lines[index];
        const cells = [makeName(node), ...fields.map(field => make('div', '', field.text(node)))];
        const row = make('div', 'row', ...fit(cells));
        for (const cell of cells)
            cell.setAttribute('role', 'gridcell');
        row.id = `line-${node}`;
        row.setAttribute('role', 'row');
        row.setAttribute('aria-rowindex', String(index + 2));
        row.setAttribute('aria-level', String(depths[node] + 1));
        row.setAttribute('aria-selected', String(node === state.chosen));
        if (children[node].some(isListed))
            row.setAttribute('aria-expanded', String(folds[node] === 1));
        row.addEventListener('click', () => {
            table.focus({ preventScroll: true });
            choose(node);
        });
        return row;
    }

    function showOrder() {
        [...byId('headings').children].forEach((cell, place) => {
            const text = place === 0 ? 'Name' : fields[place - 1].heading;
            const sorts = place - 1 === order.field;
            cell.children[0].textContent = text + (!sorts ? '' : order.descending ? ' ↓' : ' ↑');
            cell.removeAttribute('aria-sort');
            if (sorts)
                cell.setAttribute('aria-sort', order.descending ? 'descending' : 'ascending');
        });
        list();
    }

    /** @param {number} field */
    function makeHeading(field) {
        const cell = make('div', '', makeButton('', '', () => {
            order.descending = field === order.field ? !order.descending : field >= 0;
            order.field = field;
            showOrder();
            rows.show(lines.length, 0);
        }));
        cell.setAttribute('role', 'columnheader');
        return cell;
    }

    /** @param {number} step */
    function move(step) {
        choose(lines[Math.max(0, Math.min(lines.length - 1, lines.indexOf(state.chosen) + step))]);
    }

    const isUnfolded = () => folds[state.chosen] === 1 && children[state.chosen].some(isListed);
    onKeys(table, {
        ArrowUp: () => move(-1),
        ArrowDown: () => move(1),
        PageUp: () => move(-12),
        PageDown: () => move(12),
        Home: () => move(-Infinity),
        End: () => move(Infinity),
        ArrowLeft: () => isUnfolded() ? fold(state.chosen, false) : choose(Math.max(parentOf(state.chosen), 0)),
        ArrowRight: () => isUnfolded() ? move(1) : fold(state.chosen, true),
        Enter: () => zoomTo(state.chosen),
    });
    byId('fold').addEventListener('click', () => foldAll(false));
    byId('unfold').addEventListener('click', () => foldAll(true));

    listen(['measure'], () => {
        fields = data.comparison ? comparisonFields() : profileFields();
        widths = fields.map(pixelsFor);
        table.style.setProperty('--least', `${widths.reduce((sum, pixels) => sum + pixels, 150)}px`);
        Object.assign(order, { field: fields.length > 0 ? 0 : -1, descending: true });
        byId('headings').replaceChildren(...fit([makeHeading(-1), ...fields.map((_, field) => makeHeading(field))]));
        showOrder();
        show();
    });
    listen(['query'], () => {
        for (let node = 1; node < nodeCount; node++)
            isWithinMatch[node] = Number(isMatch(parentOf(node))) | isWithinMatch[parentOf(node)];
        folds = !state.query ? isOpen
            : Uint8Array.from(state.matchesWithin, (count, node) => Number(count > Number(isMatch(node))));
        list();
        rows.show(lines.length, state.query ? lines.findIndex(isMatch) : lines.indexOf(state.chosen));
    });
    listen(['chosen'], () => {
        const closed = lineage(state.chosen).slice(0, -1).filter(node => !folds[node]);
        for (const node of closed)
            folds[node] = 1;
        if (closed.length > 0)
            list();
        show();
    });
}
