// Connects the official TypeScript client to the server that the arguments name:
//
//   REVISION (http URL | sse URL | oauth URL ISSUER ID SECRET | stdio COMMAND...)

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
export const hasSessions = revision < "2026-07-28";
const options = hasSessions ? { supportedProtocolVersions: [revision] } : { versionNegotiation: { mode: "auto" } };
export const client = new Client({ name: "interop", version: "1" }, options);

const connection = transports[transport](...target);
await client.connect(connection);
console.log("speaks", client.getNegotiatedProtocolVersion());

export async function disconnect() {
  await connection.terminateSession?.();
  await client.close();
}
