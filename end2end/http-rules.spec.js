// Scores the gateway, Varnish and nginx on the required tests of http-cache-tests, in one run.
import { execFile } from "node:child_process";
import { chmod, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { freePort, startDaemon } from "./daemons.js";
import { expect, start, test } from "./fixtures.js";
import { startNginx } from "./nginx.js";

const SUITE = resolve(import.meta.dirname, "node_modules/http-cache-tests");

async function requiredTests() {
  const suites = [(await import(`${SUITE}/tests/index.mjs`)).default, (await import(`${SUITE}/tests/surrogate-control.mjs`)).default].flat();
  const isRequired = (each) => (each.kind ?? "required") === "required" && !each.browser_only;
  return suites.flatMap((suite) => suite.tests).filter(isRequired).map((each) => each.id);
}

async function results(base) {
  await expect.poll(() => fetch(`${base}/state/none`).then((answer) => answer.status, () => 0)).toBe(404);
  const env = { ...process.env, npm_config_base: base, npm_package_config_id: "" };
  return JSON.parse((await promisify(execFile)("node", ["--no-warnings", "cli.mjs"], { cwd: SUITE, env })).stdout);
}

test("the gateway passes more required tests than Varnish and nginx, and the docs explain the rest", async () => {
  test.setTimeout(300_000);
  const folder = await mkdtemp(`${tmpdir()}/http-rules-`);
  await chmod(folder, 0o777);
  const [origin, varnish, nginx] = [await freePort(), await freePort(), await freePort()];
  // Both peers have the settings under which the suite publishes their results.
  const nginxSettings = `proxy_cache_path ${folder}/cache keys_zone=pages:8m inactive=600m;
    server { listen 127.0.0.1:${nginx};
      location / { proxy_pass http://127.0.0.1:${origin}; proxy_cache pages; proxy_cache_revalidate on; } }`;
  const varnishSettings = ["default_ttl=0", "default_grace=0", "default_keep=3600"].flatMap((setting) => ["-p", setting]);
  const env = { npm_config_protocol: "http", npm_config_port: origin, npm_config_pidfile: `${folder}/origin.pid` };
  const daemons = await Promise.all([
    startDaemon(["node", "--import", resolve(import.meta.dirname, "loopback-only.js"), "server/server.mjs"], { cwd: SUITE, env }),
    startNginx(folder, nginxSettings),
    startDaemon(["varnishd", "-F", "-n", `${folder}/varnish`, "-a", `127.0.0.1:${varnish}`, "-b", `127.0.0.1:${origin}`, "-T", "none", ...varnishSettings]),
  ]);
  const gateway = await start("serve", "--origin", `http://127.0.0.1:${origin}`, "--data", `${folder}/data`);

  try {
    const required = await requiredTests();
    const failures = {};
    const peers = { Purgeboard: gateway.site, Varnish: `http://127.0.0.1:${varnish}`, nginx: `http://127.0.0.1:${nginx}` };
    for (const [name, base] of Object.entries(peers)) {
      const result = await results(base);
      failures[name] = required.filter((id) => result[id] !== true).map((id) => [id, result[id][1]]);
      console.log(`${name} passes ${required.length - failures[name].length} of ${required.length} required tests`);
    }
    expect(failures.Purgeboard.length).toBeLessThan(Math.min(failures.Varnish.length, failures.nginx.length));
    const docs = await readFile(resolve(import.meta.dirname, "../docs/http.md"), "utf8");
    expect(failures.Purgeboard.filter(([id]) => !docs.includes(`\`${id}\``))).toEqual([]);
  } finally {
    await Promise.all([gateway, ...daemons].map((server) => server.stop()));
    await rm(folder, { recursive: true, force: true });
  }
});
