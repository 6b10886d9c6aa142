// node scenes.js CUES SCENE...: says "held" as each scene begins, and plays it until the directory CUES has a file
// that is named by its number, from 0 on. If CUES is "-", each scene is brief, and they go round for ever.
const { once } = require("node:events");
const fs = require("node:fs");
const vm = require("node:vm");
const { Worker, isMainThread, workerData } = require("node:worker_threads");

const [cues, ...names] = process.argv.slice(2);
let cue = workerData;
let briefEnd = 0;
let sink = 0;

function spin(steps) {
  let total = 0;
  for (let step = 0; step < steps; step++) total = (total * 31 + step) % 1000003; // at: spin
  return total;
}

function now() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function isOver() {
  return briefEnd ? now() >= briefEnd : fs.existsSync(cue);
}

function repeat(work) {
  while (!isOver()) {
    work(); // at: repeat
  }
}

class Shop {
  price(item) {
    return spin(200 + item); // at: Shop.price
  }

  checkout() {
    for (let item = 0; item < 300; item++) sink ^= this.price(item); // at: Shop.checkout
  }
}

function calls() {
  const shop = new Shop();
  repeat(shop.checkout.bind(shop)); // at: calls
}

// Most of the time goes to entering and leaving functions.
function dispatch() {
  const all = { add: x => x + 1, triple: x => (x * 3) & 0xffff, flip: x => x ^ 5, drop: x => x - 7 };
  const steps = Object.values(all);
  repeat(function choose() {
    for (let i = 0; i < 20000; i++) sink = steps[i & 3](sink & 0xffff);
  });
}

// The first is generated code, and the second is C++.
function library() {
  const items = [0, 7, 14, 1, 8, 15, 2, 9, 16, 3, 10, 17, 4, 11, 18, 5, 12, 19, 6, 13];
  // Two targets keep the call from being inlined. Maglev would not note it, and a slow CPU stays there.
  const spins = [spin, spin.bind(null)];
  const compare = (a, b) => a - b + 0 * spins[a & 1](1000);
  const order = { toJSON: () => spin(50000) };
  repeat(function callBack() {
    items.slice().sort(compare);
    JSON.stringify(order);
  });
}

function matching() {
  const text = "ab".repeat(20000);
  repeat(function match() {
    sink ^= /^(?:a|b)*c/.test(text);
  });
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : spin(100000);
}

function deep() {
  repeat(function dive() {
    sink ^= descend(300);
  });
}

function* produce() {
  for (;;) yield spin(20000);
}

async function consume(products) {
  await null;
  sink ^= products.next().value;
}

async function resumed() {
  const products = produce();
  while (!isOver()) await consume(products);
}

let till;

function count() {
  return spin(till.coins);
}

function countOften() {
  for (let i = 0; i < 1000; i++) sink ^= count();
}

// Each time, a new shape throws the optimised code away.
function recompiled() {
  till = { [cue]: 0, coins: 100 };
  repeat(countOften);
}

function even(plugin) {
  repeat(plugin);
}

function odd(plugin) {
  repeat(plugin);
}

let plugins = 0;

// Each function dies young, and takes the place of an earlier one. The others are moved. Every tenth awaits the cue.
function collected() {
  const end = briefEnd;
  do {
    const number = plugins++;
    const source = `spin => function plugin${number}() { Array.from({ length: 999 }, String); spin(50000); }`;
    globalThis.gc();
    briefEnd = plugins % 10 ? now() + 8 : end;
    (number % 2 ? odd : even)(vm.runInThisContext(source, `plugin${number}.js`)(spin));
  } while (plugins % 10);
}

// Young closures, which the collector moves all the time.
function allocating() {
  const kept = [];
  repeat(function allocate() {
    for (let i = 0; i < 200; i++) {
      const young = () => [spin(200), ...Array(200)];
      kept[(sink++ >>> 0) % 2000] = young();
    }
  });
}

function working() {
  spin(100000);
}

function threaded() {
  return once(new Worker(__filename, { workerData: cue }), "exit");
}

function blocked() {
  fs.readSync(0, Buffer.alloc(1));
}

function hoard() {
  return Buffer.alloc(40 << 20, 1).length;
}

function hoarding() {
  const never = new Int32Array(new SharedArrayBuffer(4));
  while (hoard()) {
    globalThis.gc();
    Atomics.wait(never, 0, 0, 50);
  }
}

const scenes = {
  calls,
  dispatch,
  library,
  matching,
  deep,
  resumed,
  recompiled,
  collected,
  allocating,
  threaded,
  blocked,
  hoarding,
};

async function play() {
  await null;
  for (let number = 0; number < names.length || cues === "-"; number++) {
    cue = `${cues}/${number}`;
    if (cues === "-") briefEnd = now() + 50;
    else fs.writeSync(1, "held\n");
    await scenes[names[number % names.length]](); // at: play
  }
}

if (isMainThread) play();
else repeat(working);
