/* Numbers for people, as in a text report whatever the locale. */

/** @param {number} value */
function threeDigits(value) {
    return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

/** @param {number} ns */
function formatDuration(ns) {
    if (ns < 999.5)
        return ns === 0 ? '0' : `${Math.round(ns)} ns`;
    if (ns < 999.5e3)
        return `${threeDigits(ns / 1e3)} µs`;
    if (ns < 999.5e6)
        return `${threeDigits(ns / 1e6)} ms`;
    return ns < 3599.5e9 ? `${threeDigits(ns / 1e9)} s` : `${threeDigits(ns / 3.6e12)} h`;
}

/** @param {number} count */
function formatCount(count) {
    if (count < 1000 && !Number.isInteger(count))
        return count.toFixed(1);
    return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** @param {number} count @param {string} one @param {string} [many] */
function countOf(count, one, many = `${one}s`) {
    return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
    const tenths = whole > 0 ? Math.round(part * 1000 / whole) : 0;
    return tenths === 0 && part > 0 ? '<0.1%' : `${(tenths / 10).toFixed(1)}%`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
    let power = 0;
    while (bytes >= 1024 ** (power + 1))
        power++;
    return power === 0 ? `${bytes} B` : `${threeDigits(bytes / 1024 ** power)} ${'KMGTPE'[power - 1]}iB`;
}

/** @param {Unit} unit @param {?number} value */
function formatValue(unit, value) {
    if (value === null)
        return '';
    switch (unit) {
    case 'ns': return formatDuration(value);
    case 'bytes': return formatBytes(value);
    case 'share': return formatShare(value, 1e6);
    case 'ratio': return (value / 1e6).toFixed(2);
    case 'real': return value >= 1e6 ? formatCount(Math.round(value)) : String(Number(value.toPrecision(6)));
    case 'rank': return String(value);
    default: return formatCount(value);
    }
}
