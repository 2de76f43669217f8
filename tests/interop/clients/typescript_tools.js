// The official TypeScript client, doing what ../suite/tool_caller.rs describes.
// Its arguments are those of connect.js.

import { createInterface } from "node:readline";

import { client, disconnect } from "./connect.js";

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
await disconnect();
