// Serves a plain-HTTP server on loopback over TLS, from behind network.cjs. It prints its own origin.
const { readFileSync } = require("fs");
const net = require("net");
const tls = require("tls");
const { createRelay } = require("./network.cjs");

const [certificate, key, port] = process.argv.slice(2);
const options = { cert: readFileSync(certificate), key: readFileSync(key), noDelay: true };
const proxy = tls.createServer(options, (client) => {
  const server = net.connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
  client.pipe(server).pipe(client);
  client.on("error", () => server.destroy());
  server.on("error", () => client.destroy());
});

const anyPort = { host: "127.0.0.1", port: 0 };
proxy.listen(anyPort, () => {
  const relay = createRelay(proxy.address().port);
  relay.listen(anyPort, () => console.log(`https://127.0.0.1:${relay.address().port}`));
});
