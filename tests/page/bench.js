/* usage: node bench.js CALI-BPF PAGE-RECORDINGS [--quick]
 * Times a page of 100,000 call paths in Chromium, from the request to its first painted frame. */
'use strict';

const assert = require('assert').strict;
const { execFileSync } = require('child_process');
const fs = require('fs');
const { Browser } = require('./browser.js');

const [command, recordings, quick] = process.argv.slice(2);
const PATHS = quick ? 2000 : 100000;
const ROUNDS = quick ? 1 : 5;

async function seconds(action) {
    const start = performance.now();
    await action();
    return (performance.now() - start) / 1000;
}

function tell(what, times, more = '') {
    const median = times.sort((a, b) => a - b)[times.length >> 1];
    console.log(`${what.padEnd(44)} ${median.toFixed(2)} s  ${more}`);
}

async function measure(browser) {
    execFileSync(recordings, ['paths', String(PATHS)]);
    const writing = await seconds(() =>
        execFileSync(command, ['export', '-f', 'html', '-o', 'paths.html', 'paths.cali'], { stdio: 'pipe' }));
    const opening = [], searching = [];
    for (let round = 0; round < ROUNDS; round++) {
        opening.push(await seconds(() => browser.open('paths.html')));
        assert.deepEqual(await browser.all('#table', 'ariaRowCount'), [String(PATHS + 2)]);
        await browser.press('/');
        searching.push(await seconds(() => browser.press('_').then(() => browser.painted())));
        assert.ok((await browser.text('#found')).startsWith(`${PATHS.toLocaleString('en')} matches, 100.0%`));
    }
    assert.deepEqual(browser.faults, []);
    const page = `page of ${PATHS.toLocaleString('en')} call paths`;
    tell(`${page}: export`, [writing], `${(fs.statSync('paths.html').size / 1e6).toFixed(1)} MB`);
    tell(`${page}: open`, opening, quick ? '' : 'target: under 2 s');
    tell(`${page}: search`, searching);
}

Browser.start().then(browser => measure(browser).finally(() => browser.stop()));
