/* usage: node test_page.js CALI-BPF PAGE-RECORDINGS HAS-LUA
 * Uses the pages of made-up recordings as a reader would. recordings.c has their figures. */
'use strict';

const assert = require('assert').strict;
const { execFileSync, spawnSync } = require('child_process');
const fs = require('fs');
const os = require('os');
const path = require('path');
const { Browser } = require('./browser.js');

const [command, recordings, hasLua] = process.argv.slice(2);
const HOSTILE = '</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>&amp;"\'${x}\\n\\u202e\\xffé';
const RANKS = Array.from({ length: 20 }, (_, rank) => `rank${rank}.cali`).join(' ');
const jobFiles = name => [0, 1, 2, 3].map(rank => `${name}.${rank}.cali`).join(' ');
let browser;

function run(words, status = 0, input = '') {
    const result = spawnSync(command, words.split(' '), { encoding: 'utf8', maxBuffer: 1 << 28, input });
    assert.equal(result.status, status, result.stderr);
    return result;
}

async function open(words, { status, scheme } = {}) {
    fs.writeFileSync('page.html', run(`${words} -f html`, status).stdout);
    await browser.open('page.html', scheme);
}

async function shows(selector, ...parts) {
    const text = (await browser.text(selector)).replace(/\s+/g, ' ');
    for (const part of parts)
        assert.ok(text.includes(part), `${selector} lacks "${part}": ${text}`);
}

const chosen = () => browser.text('#detail h2');
const names = () => browser.all('#lines .name');
const tips = selector => browser.all(selector, 'title');

async function hasWidth(name, share, frame = '#flame') {
    const whole = await browser.locate(`${frame} > div`);
    const { width } = await browser.locate(`${frame} .box`, name);
    assert.ok(Math.abs(width / whole.width - share) < 0.002, `${name} has ${width} of ${whole.width}`);
}

/* WCAG's ratio, for the text of each element against its own background or the nearest behind it. */
function leastContrast(selector) {
    const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
    return Math.min(...[...document.querySelectorAll(selector)].map(element => {
        let behind = element;
        while (getComputedStyle(behind).backgroundColor === 'rgba(0, 0, 0, 0)')
            behind = behind.parentElement;
        const ratio = luminance(getComputedStyle(element).color) / luminance(getComputedStyle(behind).backgroundColor);
        return Math.max(ratio, 1 / ratio);
    }));
}

const tests = {
    async 'the flame graph has functions under regions, and zooms'() {
        await open('export example.cali');
        await hasWidth('solve: 600 ms, 60.0% of cpu-clock', 0.6);
        await hasWidth('sweep', 0.51);
        await hasWidth('(outside regions)', 0.2);
        assert.deepEqual(await browser.all('#flame .kernel'), ['vfs_write']);
        await browser.click('#flame .box', 'sweep');
        await hasWidth('sweep', 1);
        await hasWidth('dot', 11 / 51);
        await shows('#detail', '(all) / main / solve / main / solve / sweep', 'in /opt/app', 'Own 400 ms');
        await shows('#lines [aria-selected=true]', 'sweep 510 ms 400 ms');
        await browser.click('#unzoom');
        await hasWidth('sweep', 0.51);
    },

    async 'a job has its efficiencies and delays, which lead to their regions'() {
        await open(`export ${jobFiles('late')}`);
        assert.equal(await chosen(), 'flux');
        await shows('#job', 'Parallel% Balance% Comm% MPI% Waiting% (whole job) 1.92 s 62.5% 62.5% 100.0% 37.5% ~37.5%',
            'flux 1.44 s 50.0% 50.0% 100.0%', 'Mostly they waited for rank 2, blocked in flux.',
            'rank 2 ~2.88 s 100.0', '(no known cause)', 'All of these are estimates.');
        await browser.click('#lines .name', 'MPI_Allreduce');
        await shows('#detail', 'MPI wait ~2.88 s');
        for (const table of ['first-of-type', 'last-of-type']) {
            await browser.click('#lines .name', 'mesh');
            await browser.click(`#job table:${table} .link`, 'flux');
            assert.equal(await chosen(), 'flux');
        }
        await shows('#detail', 'Parallel% 50.0% Balance% 50.0% Comm% 100.0%');

        await open(`export ${jobFiles('hostile-job')}`);
        await shows('#job', 'several ranks, computing in <\\/script><!--<script>alert(1)');
        await browser.click('#lines .name', 'mesh');
        await browser.click('#job table:last-of-type .link');
        assert.equal(await chosen(), HOSTILE);
        await open('export example.cali');
        assert.deepEqual(await browser.all('#job', 'hidden'), [true]);
    },

    async 'the width is any event'() {
        await open('export --event time example.cali');
        await hasWidth('io', 0.3);
        assert.deepEqual(await browser.all('#flame .function'), []);
        await browser.press('Tab', 'Tab', 'o');
        await hasWidth('schedule: 220 ms, 100.0% of off-cpu', 1);
        const refused = run('export -f html --event none example.cali', 1);
        assert.match(refused.stderr, /no event 'none'/);
        assert.equal(refused.stdout, '');
    },

    async 'a search counts nested matches once, and steps through them'() {
        await open('export example.cali');
        await browser.press(...'/SOLV');
        await shows('#found', '5 matches, 80.0% of cpu-clock');
        assert.deepEqual(await browser.all('#flame .match'), new Array(5).fill('solve'));
        assert.ok(!(await names()).includes('io'));
        await browser.press('Escape', ...'vfs', 'Enter');
        assert.equal(await chosen(), 'vfs_write');
        assert.deepEqual(await names(), ['(all)', 'main', 'io', 'main', 'write', 'vfs_write']);
        await browser.press(...'.*(');
        await shows('#found', 'No match.');
        await browser.press('Escape');
        assert.deepEqual(await browser.all('#flame .dim, #flame .match'), []);
    },

    async 'the table sorts siblings, and folds'() {
        await open('export --event time example.cali');
        await shows('#lines', 'main 1.00 s 100.0% 100 ms 1', 'solve 600 ms 60.0% 600 ms 4');
        const order = async () => (await names()).filter(name => name === 'io' || name === 'solve');
        assert.deepEqual(await order(), ['solve', 'io']);
        await browser.click('#headings button', 'Name');
        assert.deepEqual(await order(), ['io', 'solve']);
        await browser.click('#headings button', 'Calls');
        assert.deepEqual(await order(), ['solve', 'io']);
        await browser.press('Enter');
        assert.deepEqual(await order(), ['io', 'solve']);
        await shows('[aria-sort=ascending]', 'Calls');
        await browser.click('[aria-level="2"] .twist');
        assert.deepEqual(await order(), []);
        await browser.click('#unfold');
        assert.deepEqual(await order(), ['io', 'solve']);
    },

    async 'the keyboard alone reaches and works the views'() {
        await open('export --event time example.cali');
        await browser.press('Tab', 'Tab', 'Tab', 'Tab', 'ArrowRight');
        assert.equal(await chosen(), 'io');
        await shows('#spoken', 'io: 300 ms, 30.0% of wall time');
        await browser.press('Enter');
        await hasWidth('io', 1);
        await browser.press('Backspace', 'ArrowUp', 'ArrowDown');
        await hasWidth('io', 0.3);
        assert.equal(await chosen(), 'solve');
        await browser.press('Escape', 'Tab', 'Tab', 'Tab', 'Home', 'ArrowDown', 'ArrowLeft');
        assert.ok(!(await names()).includes('solve'));
        await browser.press('ArrowRight', 'ArrowRight', 'ArrowDown');
        assert.equal(await chosen(), 'io');
    },

    async 'a region has its histogram, split and spread'() {
        await open('export rank0.cali rank1.cali');
        assert.equal(await chosen(), 'work');
        const bars = (await tips('#visit-histogram .plot > div')).filter(tip => !tip.endsWith(' 0 visits'));
        assert.equal(bars.length, 2);
        assert.match(bars[0], /^1\.00 ms to 1\.\d\d ms: 200 visits$/);
        assert.match(bars[1], /^\d\d\.\d ms to 100 ms: 23 visits$/);
        await shows('#split', 'user 1.28 s system 320 ms blocked 300 ms waiting 600 ms');
        await shows('#ranks', '2 ranks Rank 1 1.30 s Rank 0 1.20 s Mean 1.25 s; the longest is 1.04');
        await shows('#threads', '4 threads Thread 101 "boss" of rank 1, process 101 (job) 1.00 s', 'Mean 625 ms');
        await browser.click('#detail .link', 'steps');
        await shows('#split', 'With the regions in it user 1.28 s system 320 ms blocked 320 ms waiting 600 ms',
            'Itself on a CPU 0 blocked 20.0 ms');
        await shows('#threads', '(job) 1.01 s', '(job) 910 ms', '(job) 300 ms');
        assert.deepEqual((await tips('#series .plot > div')).slice(2), [
            '2 iterations from 2: mean 270 ms, longest 270 ms', '2 iterations from 3: mean 360 ms, longest 360 ms']);
    },

    async 'a profile that Caliper reduced has its range over ranks, its blocks and its columns'() {
        const region = { 'path': 'steps', 'Min time/rank': 1, 'Avg time/rank': 2, 'Max time/rank': 5,
            'Total time': 8, 'any#retiring': -0.25 };
        const block = (first, seconds) => ({ 'path': 'steps', 'block': first, 'Iterations': 4, 'Time (s)': seconds });
        fs.writeFileSync('spot.json', JSON.stringify([region, block(0, 1), block(4, 4)]));
        await open('export spot.json');
        await browser.click('#lines .name', 'steps');
        await shows('#ranks', '4 ranks Longest 5.00 s Mean 2.00 s Shortest 1.00 s The longest is 2.50 times');
        assert.deepEqual(await tips('#series .plot > div'),
            ['4 iterations from 0: mean 250 ms', '4 iterations from 4: mean 1.00 s']);
        await browser.click('#detail summary', 'All figures');
        await shows('#detail', 'any#retiring -0.25');
    },

    async 'of many ranks, the ends are shown and the rest counted'() {
        await open(`export ${RANKS}`);
        await shows('#ranks', '20 ranks Rank 19 3.10 s', 'Rank 8 2.00 s 4 more in between Rank 3 1.50 s');
        await open('export --by rank rank0.cali rank1.cali');
        await hasWidth('Rank 1', 1310 / 2520);
        await shows('#threads', '2 threads', 'Mean 650 ms');
    },

    async 'losses, run metadata and advice are told'() {
        await open('export rank9.cali');
        await shows('#remarks.alarm', '7 marks were past the limit of call paths');
        await shows('#lists', 'kernel 6.1.0', 'lost: paths 7');
        if (hasLua !== '1')
            return shows('#advice', 'built without Lua');
        const { advice } = JSON.parse(run('advise -f json rank9.cali').stdout);
        assert.ok(advice.length > 0);
        await shows('#advice', ...advice.flatMap(piece => [piece.title, ...piece.evidence]));
        await browser.click('#lines .name', '(all)');
        await browser.click('#advice .link', 'steps/work');
        assert.equal(await chosen(), 'work');
    },

    async 'what was not measured is absent'() {
        await open('export example.cali');
        assert.deepEqual(await browser.all('#split, #visit-histogram, #threads, #remarks.alarm'), []);
        assert.deepEqual(await browser.all('#timeline-section', 'hidden'), [true]);
        await open('export samples.cali');
        assert.deepEqual(await browser.all('#headings button'), ['Name', 'Total ↓', 'Own']);
        await hasWidth('main', 0.8);
        await open('export empty.cali');
        await shows('#lists', './app');
        assert.deepEqual(await names(), ['(all)']);
    },

    async 'the timeline zooms, pans and finds a region'() {
        await open('export trace.cali');
        await shows('#timeline .track', 'app, rank 3: worker (71)');
        await hasWidth('iteration 2: 1.50 µs at 13.5 µs', 1 / 11, '#timeline');
        await browser.click('#timeline .box', 'initialization');
        await hasWidth('initialization', 2 / 3, '#timeline');
        assert.equal(await chosen(), 'initialization');
        await browser.press('-');
        await hasWidth('initialization', 1 / 3, '#timeline');
        const { x, y } = await browser.locate('#timeline .box', 'initialization');
        await browser.mouse('mousePressed', x, y);
        await browser.mouse('mouseMoved', x - 100, y);
        await browser.mouse('mouseReleased', x - 100, y);
        assert.ok(Math.abs((await browser.locate('#timeline .box', 'initialization')).x - x + 100) < 2);
        await browser.click('#lines .name', 'mainloop');
        await browser.click('#whole');
        await browser.press('Tab', 'n');
        await shows('#slice', 'mainloop: 10.5 µs');
        await browser.press('Escape', ...'/init');
        assert.deepEqual(await tips('#timeline .match'), ['initialization: 1.50 µs at 3.0 µs']);
        const piped = run('export -f html -', 0, fs.readFileSync('trace.cali'));
        assert.match(piped.stderr, /pipe gets no timeline/);
    },

    async 'a long trace gives a bounded page that says so'() {
        await open('export long-trace.cali');
        assert.ok(fs.statSync('page.html').size < 2.5e6);
        await shows('#omissions', 'leaves out 60,003 slices of 110,003, none longer than 1.50 us');
        await hasWidth('mainloop', 1, '#timeline');
        await shows('#timeline .many', 'short slices');
    },

    async 'wide and deep trees stay in reach'() {
        await open('export wide.cali');
        assert.match((await tips('#flame .many'))[0], /^2,999 too narrow/);
        assert.ok((await names()).length < 20);
        await browser.click('#lines .name', '(all)');
        await browser.press('End');
        await shows('#lines [aria-selected=true]', 'stage_1()');
        await hasWidth('solver::stage_1()', 1);
        await open('export deep.cali');
        await browser.press(...'/_999', 'Enter');
        await shows('#flame .chosen', 'stage_999');
    },

    async 'a comparison is coloured and signed by significant change'() {
        await open('diff --fail-above 30 old new', { status: 1 });
        assert.deepEqual(await browser.all('#flame .slower3'), ['worse ▲ +50.0%', 'fresh ▲ added']);
        assert.deepEqual(await browser.all('#flame .faster2'), ['better ▼ −20.0%']);
        await shows('#flame .same', 'noisy +5.0%');
        await hasWidth('worse', 600 / 1160);
        await shows('#lines', 'worse 600 ms 400 ms +200 ms ▲ +50.0% <0.001 5 5', '<b>stale 100 ms −100 ms ▼ gone');
        await shows('#remarks.alarm', 'Failed: significantly slower, by over 30%: main/worse');
        await shows('#lines', '12,345,678,901');
        assert.ok(await browser.run(() => [...document.querySelectorAll('#lines .row > * + *')]
            .every(cell => cell.scrollWidth <= cell.clientWidth)), 'a number is cut');
        await shows('#lists', 'kernel 6.1 → 6.12');
        await shows('#detail', 'worse Old 400 ms New 600 ms');
        await browser.press('Tab', 'Tab', 'o');
        await hasWidth('<b>stale', 100 / 1010);
        await open('diff old/0.cali new/0.cali');
        await shows('#legend', 'not tested');
        await shows('#flame .slower1', 'noisy ▲ +6.7%');
    },

    async 'names stay text'() {
        await open('export hostile.cali');
        assert.deepEqual(await browser.all('h1, #flame .region, #flame .function, #detail h2'),
            new Array(4).fill(HOSTILE));
        await browser.press(...'/<img', 'Enter', 'Enter');
        await shows('#detail', `in ${HOSTILE}`);
        await open('export hostile-trace.cali');
        for (const part of ['#remarks', '#lists', '#threads', '#timeline'])
            await shows(part, HOSTILE);
        /* The advisor has its own escape for what is not UTF-8. */
        if (hasLua === '1')
            await shows('#advice', HOSTILE.split('\\xff')[0]);
        assert.match((await tips('#timeline .box'))[0], /ended later$/);
        await open('diff hostile.cali example.cali');
        await shows('#facts', HOSTILE);
        assert.ok((await names()).includes(HOSTILE));
        assert.equal((await browser.all('script, img')).length, 2);
    },

    async 'the policy admits nothing but the page itself'() {
        await open('export example.cali');
        const breaches = await browser.run(() => new Promise(done => {
            const directives = new Set();
            document.addEventListener('securitypolicyviolation', event => {
                if (directives.add(event.effectiveDirective).size === 3)
                    done([...directives].sort());
            });
            document.head.appendChild(document.createElement('style')).textContent = 'body { color: red }';
            new Image().src = 'data:,';
            try {
                document.body.innerHTML = '<b>markup</b>';
            } catch (refusal) {
                document.title = refusal.name;
            }
        }));
        assert.deepEqual(breaches, ['img-src', 'require-trusted-types-for', 'style-src-elem']);
        await browser.open('page.html');
        browser.faults.splice(0);
    },

    async 'light and dark follow the system or a click, and text is legible in both'() {
        const background = () => browser.run(() => getComputedStyle(document.body).backgroundColor);
        for (const words of ['export example.cali', 'export trace.cali', 'diff old new']) {
            await open(words, { scheme: 'dark' });
            for (const expected of ['rgb(17, 20, 24)', 'rgb(244, 245, 247)']) {
                assert.equal(await background(), expected);
                const contrast = await browser.run(leastContrast, '.box, .faint, .keys, .link, .row, .tiles > div');
                assert.ok(contrast >= 4.5, `${words}: ${contrast}`);
                await browser.click('#theme');
            }
        }
    },

    async 'a narrow window does not scroll sideways'() {
        await open('export rank0.cali');
        await browser.resize(420, 800);
        await browser.painted();
        await hasWidth('steps', 1);
        const overflow = await browser.run(() =>
            document.documentElement.scrollWidth - document.documentElement.clientWidth);
        await browser.resize(1400, 1000);
        assert.equal(overflow, 0);
    },
};

async function main() {
    const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'cali-bpf-page-'));
    process.on('exit', () => fs.rmSync(scratch, { recursive: true }));
    process.chdir(scratch);
    execFileSync(recordings);
    browser = await Browser.start();
    for (const [name, test] of Object.entries(tests)) {
        try {
            await test();
            assert.deepEqual(browser.faults, []);
            console.log(`ok      ${name}`);
        } catch (failure) {
            console.log(`FAILED  ${name}\n${failure.stack}\n${browser.faults.join('\n')}`);
            browser.faults.splice(0);
            process.exitCode = 1;
        }
    }
    await browser.stop();
}

main();
