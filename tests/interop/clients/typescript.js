// The official TypeScript client, doing what `Report` in ../suite/fixture.rs describes.
// It runs until its input ends.
//
//   typescript.js REVISION (http URL | sse URL | oauth URL ISSUER ID SECRET | stdio COMMAND...)

import { once } from "node:events";

import {
  Client,
  ClientCredentialsProvider,
  SSEClientTransport,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const transports = {
  http: (url) => new StreamableHTTPClientTransport(new URL(url)),
  sse: (url) => new SSEClientTransport(new URL(url)),
  stdio: (command, ...args) => new StdioClientTransport({ command, args }),
  oauth: (url, expectedIssuer, clientId, clientSecret) => {
    const authProvider = new ClientCredentialsProvider({ expectedIssuer, clientId, clientSecret });
    return new StreamableHTTPClientTransport(new URL(url), { authProvider });
  },
};

const [revision, transport, ...target] = process.argv.slice(2);
const hasSessions = revision < "2026-07-28";
const options = hasSessions ? { supportedProtocolVersions: [revision] } : { versionNegotiation: { mode: "auto" } };
const client = new Client({ name: "interop", version: "1" }, options);

async function read(verb, uri) {
  const { contents } = await client.readResource({ uri });
  console.log(verb, uri, contents[0].text);
}

const connection = transports[transport](...target);
await client.connect(connection);
console.log("speaks", client.getNegotiatedProtocolVersion());

const uris = (await client.listResources()).resources.map(({ uri }) => uri);
for (const uri of uris) await read("read", uri);

const subscribed = hasSessions
  ? Promise.all(uris.map((uri) => client.subscribeResource({ uri })))
  : client.listen({ resourceSubscriptions: uris });
const announced = subscribed.then(() => console.log("subscribed"));
client.setNotificationHandler("notifications/resources/updated", async ({ params }) => {
  await announced;
  await read("changed", params.uri);
});
await announced;

await once(process.stdin.resume(), "end");
await connection.terminateSession?.();
await client.close();
