/* Every string reaches the document as a text node or a property, never as markup. */

const ROW_PIXELS = 22;
/* Narrower boxes are drawn together, as one striped box. */
const LEAST_BOX_PIXELS = 3;

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {...(Node | string)} content */
function make(tag, className, ...content) {
    const element = document.createElement(tag);
    if (className)
        element.className = className;
    element.append(...content);
    return element;
}

/** @param {string} text @param {string} className @param {() => void} act */
function makeButton(text, className, act) {
    const button = make('button', className, text);
    button.addEventListener('click', act);
    return button;
}

/** @param {string[]} items */
function makeItems(items) {
    return items.map(item => make('li', '', item));
}

/** @param {[string, string][]} pairs */
function makePairs(pairs) {
    const list = make('dl', '');
    for (const [key, value] of pairs)
        list.append(make('dt', '', key), make('dd', '', value));
    return list;
}

/** @param {(Node | string)[][]} rows The first has the headings. */
function makeTable(rows) {
    return make('table', '', ...rows.map((cells, line) =>
        make('tr', '', ...cells.map(cell => make(line === 0 ? 'th' : 'td', '', cell)))));
}

/**
 * `left` and `width` are in pixels.
 * @param {string} className @param {number} left @param {number} width
 * @param {string} label @param {string} tip
 */
function makeBox(className, left, width, label, tip) {
    const box = make('div', `box ${className}`, width > 24 ? label : '');
    box.style.left = `${left}px`;
    box.style.width = `${width}px`;
    box.title = tip;
    return box;
}

/**
 * Keys with Ctrl, Alt or Meta stay the browser's.
 * @param {HTMLElement} element @param {Record<string, () => void>} actions
 */
function onKeys(element, actions) {
    element.addEventListener('keydown', event => {
        const action = actions[event.key];
        if (!action || event.target !== element || event.ctrlKey || event.altKey || event.metaKey)
            return;
        event.preventDefault();
        action();
    });
}

/* A scrolling list that makes elements only for the rows in sight. */
class Rows {
    /** @param {HTMLElement} frame @param {(index: number) => HTMLElement} makeRow */
    constructor(frame, makeRow) {
        this.frame = frame;
        this.makeRow = makeRow;
        this.sheet = frame.appendChild(make('div', ''));
        this.count = 0;
        this.drawnAt = 0;
        frame.addEventListener('scroll', () => {
            if (frame.scrollTop !== this.drawnAt)
                this.draw();
        });
    }

    get width() {
        return this.sheet.clientWidth;
    }

    /** @param {number} count @param {number} [wanted] A row to bring into sight. */
    show(count, wanted = -1) {
        this.count = count;
        /* Browsers cap an element's height, so a very long list scrolls faster than its rows. */
        this.sheet.style.height = `${Math.min(count * ROW_PIXELS, 1e7)}px`;
        const top = wanted * ROW_PIXELS;
        const least = top + ROW_PIXELS - this.frame.clientHeight;
        if (wanted >= 0 && this.offset() > top)
            this.frame.scrollTop = Math.floor(top / this.speed());
        else if (wanted >= 0 && this.offset() < least)
            this.frame.scrollTop = Math.ceil(least / this.speed());
        this.draw();
    }

    speed() {
        const room = this.sheet.clientHeight - this.frame.clientHeight;
        return room > 0 ? (this.count * ROW_PIXELS - this.frame.clientHeight) / room : 1;
    }

    offset() {
        return this.frame.scrollTop * this.speed();
    }

    draw() {
        const offset = this.offset();
        const end = Math.min(this.count, Math.ceil((offset + this.frame.clientHeight) / ROW_PIXELS));
        const rows = [];
        this.drawnAt = this.frame.scrollTop;
        for (let index = Math.floor(offset / ROW_PIXELS); index < end; index++) {
            const row = this.makeRow(index);
            row.style.top = `${index * ROW_PIXELS - offset + this.drawnAt}px`;
            rows.push(row);
        }
        this.sheet.replaceChildren(...rows);
    }
}
