/* Drives headless Chromium through its DevTools pipe, with a real mouse and keyboard. */
'use strict';

const { spawn } = require('child_process');
const { once } = require('events');
const fs = require('fs');
const os = require('os');
const path = require('path');
const { pathToFileURL } = require('url');

const KEY_CODES = { Backspace: 8, Tab: 9, Enter: 13, Escape: 27, End: 35, Home: 36, ArrowLeft: 37, ArrowUp: 38,
    ArrowRight: 39, ArrowDown: 40 };

class Browser {
    static async start() {
        const browser = new Browser();
        const { targetId } = await browser.send('Target.createTarget', { url: 'about:blank' });
        browser.sessionId = (await browser.send('Target.attachToTarget', { targetId, flatten: true })).sessionId;
        for (const domain of ['Page', 'Runtime', 'Log', 'Network'])
            await browser.send(`${domain}.enable`);
        await browser.resize(1400, 1000);
        return browser;
    }

    constructor() {
        this.profile = fs.mkdtempSync(path.join(os.tmpdir(), 'cali-bpf-chromium-'));
        this.waiting = new Map();
        this.lastId = 0;
        /* What went wrong on the page: exceptions, breaches of its policy, dialogs and requests. */
        this.faults = [];
        this.process = spawn('chromium', ['--headless', '--disable-gpu', '--disable-quic', '--no-first-run',
            '--disable-background-networking', '--disable-component-update', '--disable-sync',
            '--remote-debugging-pipe', `--user-data-dir=${this.profile}`,
            ...process.getuid() === 0 ? ['--no-sandbox'] : []],
        { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });
        this.process.on('exit', status => {
            for (const { reject } of this.waiting.values())
                reject(new Error(`Chromium ended with ${status}`));
        });
        let rest = '';
        this.process.stdio[4].setEncoding('utf8').on('data', text => {
            const messages = (rest + text).split('\0');
            rest = messages.pop();
            messages.forEach(message => this.receive(JSON.parse(message)));
        });
    }

    receive({ id, method, params, result, error }) {
        const waiter = this.waiting.get(id || method);
        this.waiting.delete(id || method);
        if (waiter && error)
            waiter.reject(new Error(error.message));
        else if (waiter)
            waiter.resolve(result);
        if (['Runtime.exceptionThrown', 'Log.entryAdded', 'Page.javascriptDialogOpening'].includes(method) ||
            method === 'Network.requestWillBeSent' && params.request.url !== this.url)
            this.faults.push(JSON.stringify(params));
    }

    expect(key) {
        return new Promise((resolve, reject) => this.waiting.set(key, { resolve, reject }));
    }

    send(method, params = {}) {
        const id = ++this.lastId;
        this.process.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId: this.sessionId })}\0`);
        return this.expect(id);
    }

    async stop() {
        const ended = once(this.process, 'close');
        this.process.stdio[3].end();
        await ended;
        fs.rmSync(this.profile, { recursive: true, maxRetries: 10 });
    }

    resize(width, height) {
        return this.send('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: false });
    }

    async open(file, scheme = 'light') {
        await this.send('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] });
        this.url = pathToFileURL(file).href;
        await Promise.all([this.expect('Page.loadEventFired'), this.send('Page.navigate', { url: this.url })]);
        await this.painted();
    }

    painted() {
        return this.run(() => new Promise(done => requestAnimationFrame(() => setTimeout(done))));
    }

    /* Calls a function in the page. */
    async run(action, ...values) {
        const { result, exceptionDetails } = await this.send('Runtime.evaluate',
            { expression: `(${action})(...${JSON.stringify(values)})`, returnByValue: true, awaitPromise: true });
        if (exceptionDetails)
            throw new Error(exceptionDetails.exception.description);
        return result.value;
    }

    /* A property of each element, by default its text. */
    all(selector, property = 'textContent') {
        return this.run((css, key) => [...document.querySelectorAll(css)].map(it => it[key]), selector, property);
    }

    async text(selector) {
        return (await this.all(selector, 'innerText')).join('\n');
    }

    /* The middle of the first element whose text or tip begins so, scrolled into sight. */
    locate(selector, start = '') {
        return this.run((css, text) => {
            const element = [...document.querySelectorAll(css)]
                .find(it => it.textContent.startsWith(text) || it.title.startsWith(text));
            if (!element)
                throw new Error(`there is no ${css} with "${text}"`);
            window.scrollBy(0, element.getBoundingClientRect().top - window.innerHeight / 2);
            const { left, top, width, height } = element.getBoundingClientRect();
            return { x: left + width / 2, y: top + height / 2, width };
        }, selector, start);
    }

    mouse(type, x, y) {
        return this.send('Input.dispatchMouseEvent', { type, x, y, button: 'left', clickCount: 1 });
    }

    async click(selector, start) {
        const { x, y } = await this.locate(selector, start);
        await this.mouse('mousePressed', x, y);
        await this.mouse('mouseReleased', x, y);
    }

    async press(...keys) {
        for (const key of keys) {
            const text = key === 'Enter' ? '\r' : KEY_CODES[key] ? undefined : key;
            const event = { key, windowsVirtualKeyCode: KEY_CODES[key] };
            await this.send('Input.dispatchKeyEvent', { type: 'keyDown', text, ...event });
            await this.send('Input.dispatchKeyEvent', { type: 'keyUp', ...event });
        }
    }

    async screenshot(file) {
        fs.writeFileSync(file, (await this.send('Page.captureScreenshot')).data, 'base64');
    }
}

module.exports = { Browser };
