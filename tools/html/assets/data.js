/* What cali-bpf wrote into the page. Null or a missing member stands for "not measured". */
'use strict';

/** @typedef {'ns' | 'count' | 'bytes' | 'share' | 'ratio' | 'real' | 'rank'} Unit */

/**
 * A cost that adds up along the tree.
 * @typedef {object} Measure
 * @property {string} name
 * @property {Unit} unit
 * @property {boolean} sampled
 * @property {boolean} estimated
 * @property {number[]} self By node.
 * @property {string} [column] Has the values in place of `self`.
 */

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {string} heading
 * @property {Unit} unit
 * @property {(?number)[]} values By node; null for some, and none past its end.
 * @property {number[]} rough The nodes whose values are approximate.
 */

/**
 * @typedef {object} Spread
 * @property {number[]} shown Pairs of a name or rank and its inclusive time, the longest first.
 * @property {[number, number]} [gap] After how many pairs how many are left out.
 * @property {boolean} [pooled] Some entry stands for several threads.
 */

/**
 * The measure's name, whether it is a time, old, new, percent, margin, p, and a Verdict.
 * @typedef {[number, boolean, ?number, ?number, ?number, ?number, ?number, number]} Change
 */

/**
 * @typedef {object} Detail
 * @property {number} [module] A name.
 * @property {number[]} [visits] Count, least, greatest, and then pairs of a bucket and its count.
 * @property {number[]} [iterations] The same.
 * @property {[number, number, number, ?number][]} [series] First iteration, count, sum, greatest.
 * @property {Spread} [threads]
 * @property {Spread} [ranks]
 * @property {Change[]} [changes] The first is that of the time.
 * @property {number} [presence]
 */

/**
 * Track, depth, begin, duration, name, SliceFlag bits, and the number of an iteration.
 * @typedef {[number, number, number, number, number, number, number]} Slice
 */

/**
 * As `cali-bpf advise --format json` prints it.
 * @typedef {object} Advice
 * @property {{index: number, title: string, rule: string, run?: number, evidence?: string[],
 *     regions?: string[], functions?: string[], try?: string, command?: string}[]} advice
 * @property {{rule: string, needs: string, command?: string}[]} lacking
 * @property {{rule: string, message: string}[]} broken_rules
 * @property {{file: string, reason: string}[]} set_aside
 * @property {{file: string, run: number, other_programs: string[]}[]} recordings
 * @property {{program?: string}} focus
 * @property {{hidden: number}} cutoffs
 */

/**
 * @typedef {object} Job
 * @property {string[]} notes On the efficiencies.
 * @property {?string} waiting
 * @property {{label: string, depth: number, isPath: boolean, cells: string[]}[]} delays
 */

/**
 * @typedef {object} Data
 * @property {string} title
 * @property {string[]} [facts]
 * @property {string[]} [remarks]
 * @property {boolean} alarm The remarks must not be overlooked.
 * @property {[string, [string, string][]][]} lists
 * @property {string[]} names
 * @property {number[]} nodes Triples of a parent, a Kind and a name. A parent comes first.
 * @property {Detail[]} details By node.
 * @property {Measure[]} [measures]
 * @property {Column[]} [columns]
 * @property {number[]} [bucketStarts]
 * @property {Job} [job]
 * @property {Advice} [advice]
 * @property {string} [noAdvice]
 * @property {{tracks: string[], slices: Slice[], notes: string[]}} [timeline]
 * @property {{tested: boolean, command?: Detail}} [comparison]
 */

/* These follow the enumerations in C. */
const Kind = { GROUP: 0, REGION: 1, FUNCTION: 2, KERNEL: 3 };
const Verdict = { UNTESTED: 0, UNCLEAR: 1, HIGHER: 2, LOWER: 3 };
const Presence = { BOTH: 0, ADDED: 1, GONE: 2 };
const SliceFlag = { BEGIN_UNSEEN: 1, END_UNSEEN: 2, ITERATION: 4 };

/** @type {Data} */
const data = JSON.parse(String(/** @type {Element} */ (document.getElementById('data')).textContent));
