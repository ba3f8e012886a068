// Node loads this as it starts, in a command that is being profiled in the sandbox.
// `--cpu-prof` would not do: older versions refuse it in NODE_OPTIONS, and test runners end their
// workers before it writes. So each process and thread writes what it has whenever it is idle.
const fs = require("fs");
const { Session } = require("inspector");
const { threadId } = require("worker_threads");

const session = new Session();
let count = 0;

function write() {
  session.post("Profiler.stop", (error, result) => {
    const name = `${__dirname}/${process.pid}-${threadId}-${count++}.cpuprofile`;
    if (!error) fs.writeFileSync(name, JSON.stringify(result.profile));
  });
}

session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");
process.on("exit", write);
setInterval(() => {
  write();
  session.post("Profiler.start");
}, 500).unref();
