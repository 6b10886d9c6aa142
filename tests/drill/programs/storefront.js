// The shop's storefront, which makes its pages from what the other services say.

const fs = require("node:fs");
const http = require("node:http");

const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 8 });
const backends = { "/search": [8004, "/rank"], "/product": [8002, "/prices"], "/account": [8001, "/orders"] };

function setting(name) {
  try {
    return Number(fs.readFileSync(`${process.env.SETTINGS}/${name}`));
  } catch {
    return 0;
  }
}

function validateCoupons(seconds) {
  let hash = 0;
  for (const end = Date.now() + seconds * 1000; Date.now() < end;) {
    for (let n = 0; n < 100000; n++) hash = (hash * 31 + n) | 0;
  }
  return hash;
}

function servePage(request, reply) {
  const [port, path] = backends[request.url];
  if (request.url === "/product") validateCoupons(setting("coupon_check"));
  if (Math.random() < setting("crash_chance")) process.abort();
  http
    .get({ host: "127.0.0.1", port, path, agent }, answer => answer.pipe(reply.writeHead(answer.statusCode)))
    .on("error", () => (reply.headersSent ? reply.destroy() : reply.writeHead(502).end()));
}

http.createServer(servePage).listen(8003, "127.0.0.1");
