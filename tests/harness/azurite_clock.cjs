// Loaded into Azurite's queue service. Each line on stdin moves its clock that many seconds forward.
// The Queue API cannot end a delay early: only the sender has the message's pop receipt.
let ahead = 0;
const now = () => RealDate.now() + ahead;
const RealDate = Date;

globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [now()], newTarget),
  get: (target, key) => (key === "now" ? now : target[key]),
});

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (seconds) => (ahead += 1000 * Number(seconds)));
