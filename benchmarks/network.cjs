// A TCP relay on loopback that makes a server 15 ms away, there and back.
const net = require("net");

// Timers count whole milliseconds.
const THERE_MS = 8;
const BACK_MS = 7;

function forward(source, target, delay) {
  source.on("data", (chunk) => setTimeout(() => target.write(chunk), delay));
  source.on("end", () => setTimeout(() => target.end(), delay));
  source.on("error", () => setTimeout(() => target.destroy(), delay));
}

// Return a server that relays its connections to `port`.
exports.createRelay = (port) => {
  const options = { noDelay: true, allowHalfOpen: true };
  return net.createServer(options, (client) => {
    const server = net.connect({ host: "127.0.0.1", port, ...options });
    forward(client, server, THERE_MS);
    forward(server, client, BACK_MS);

    // The kernel has answered the TCP handshake at once, so the first bytes wait out its round trip.
    client.pause();
    setTimeout(() => client.resume(), THERE_MS + BACK_MS);
  });
};
