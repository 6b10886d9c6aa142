// node compile.js SECONDS [PROFILE]: type-checks the page again and again. After that many seconds it
// says "held", and V8's own profiler runs until the input ends.
const fs = require("node:fs");
const inspector = require("node:inspector");
const path = require("node:path");
const ts = require("../lint/node_modules/typescript");

const [seconds, output] = process.argv.slice(2);
const options = { allowJs: true, checkJs: true, noEmit: true, target: ts.ScriptTarget.ES2022, types: [] };
const session = new inspector.Session();
let ended = false;

function compile() {
  ts.getPreEmitDiagnostics(ts.createProgram([path.join(__dirname, "../../src/web/main.js")], options));
}

async function main() {
  while (process.uptime() < seconds) compile();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.setSamplingInterval", { interval: 2000 });
  session.post("Profiler.start");
  process.stdin.on("end", () => (ended = true)).resume();
  fs.writeSync(1, "held\n");
  while (!ended) await new Promise(resolve => setImmediate(resolve, compile()));
  session.post("Profiler.stop", (_, { profile }) => fs.writeFileSync(output, JSON.stringify(profile)));
}

main();
