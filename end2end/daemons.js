// Starts the programs that stand beside Purgeboard in a test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout } from "node:timers/promises";

const START_MS = 60_000;
const POLL_MS = 25;
/** Debian keeps servers out of an ordinary user's PATH. */
const PATH = `${process.env.PATH}:/usr/sbin`;

/** Puts a server on a free loopback port, and returns its address. */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

export async function freePort() {
  const placeholder = createServer();
  const { port } = new URL(await listen(placeholder));
  await once(placeholder.close(), "close");
  return port;
}

export const answers = (url) => fetch(url, { redirect: "manual" }).then(() => true, () => false);

/**
 * Starts a program and waits until `isReady`, which is given its output so far.
 * The result has that output as `log`, and `stop`, which waits for the exit.
 */
export async function startDaemon(command, { cwd, env, isReady = () => true } = {}) {
  // Some servers ignore Ctrl-C or leave the process group. This ends them even if the test is killed.
  const tiedToTest = ["--pdeathsig", "TERM", ...command];
  const child = spawn("setpriv", tiedToTest, { cwd, env: { ...process.env, PATH, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  const daemon = {
    log: "",
    stop: async (signal) => {
      child.kill(signal);
      await exited;
    },
  };
  for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (daemon.log += text));

  const deadline = Date.now() + START_MS;
  while (!(await isReady(daemon.log))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await daemon.stop("SIGKILL");
      throw new Error(`${command[0]} did not start:\n${daemon.log}`);
    }
    await setTimeout(POLL_MS);
  }
  return daemon;
}
