// Runs the Perfetto UI's trace processor outside a browser: node perfetto_engine.js FOLDER.
// Its requests come on stdin, and its replies go to stdout, as the UI's worker would see them.
const fs = require('node:fs');
const path = require('node:path');
const v8 = require('node:v8');
const vm = require('node:vm');

// Optimising the module takes longer than any query here.
v8.setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');

const load = (name) => fs.readFileSync(path.join(process.argv[2], name));
const worker = {location: {href: ''}};
const workerGlobals = {
  self: worker,
  process: undefined,
  importScripts() {},
  WorkerGlobalScope: class {},
  console: {log() {}, warn() {}, error: console.error},
  XMLHttpRequest: class {
    open(method, url) {
      this.response = load(url);
    }
    send() {}
  },
};
vm.compileFunction(String(load('engine_bundle.js')), Object.keys(workerGlobals))(
    ...Object.values(workerGlobals));

setImmediate(() => {
  const port = {postMessage: (reply) => process.stdout.write(Buffer.from(reply))};
  worker.onmessage({data: port});
  process.stdin.on('data', (request) => port.onmessage({data: request}));
});
