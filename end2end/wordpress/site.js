// Debian's WordPress on MariaDB, PHP and nginx, all in one temporary folder. Only nginx has a port.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { promisify } from "node:util";

import { answers, freePort, startDaemon } from "../daemons.js";
import { startNginx } from "../nginx.js";

const run = promisify(execFile);
const DEBIAN_WORDPRESS = "/usr/share/wordpress";
const PHP_PROCESSES = 4;
/** nginx answers this itself, and leaves it out of its log. */
const PING = "/nginx-ping";

async function copyWordPress(root) {
  // Debian links some files to other packages by relative paths.
  await run("cp", ["--recursive", "--dereference", DEBIAN_WORDPRESS, root]);
  await cp(`${import.meta.dirname}/wp-config.php`, `${root}/wp-config.php`);
  await cp(`${import.meta.dirname}/mu-plugins`, `${root}/wp-content/mu-plugins`, { recursive: true });
}

async function startMariaDb(folder) {
  // The server takes each folder in its data for a database. Without grant tables it needs no other set-up.
  await mkdir(`${folder}/mariadb/wordpress`, { recursive: true });
  const places = [`--datadir=${folder}/mariadb`, `--socket=${folder}/mariadb.sock`, `--tmpdir=${folder}`];
  const access = [`--user=${userInfo().username}`, "--skip-networking", "--skip-grant-tables"];
  const speed = ["--innodb-log-file-size=8M", "--innodb-flush-method=nosync", "--debug-no-sync"];
  return startDaemon(["mariadbd", "--no-defaults", ...places, ...access, ...speed], { isReady: (log) => log.includes("ready for connections") });
}

function startPhp(folder) {
  const socket = `${folder}/php.sock`;
  return startDaemon(["php-cgi", "-b", socket], { env: { PHP_FCGI_CHILDREN: PHP_PROCESSES }, isReady: () => existsSync(socket) });
}

function startWebServer(folder, url) {
  const http = `
    include /etc/nginx/mime.types;
    log_format requests escape=json '{"method":"$request_method","url":"$request_uri","cookie":"$http_cookie","status":$status}';
    server {
      listen ${new URL(url).host};
      root ${folder}/www;
      index index.php;
      access_log ${folder}/requests.jsonl requests;
      location = ${PING} { access_log off; return 204; }
      location / { try_files $uri $uri/ /index.php$is_args$args; }
      location ~ [.]php$ {
        include /etc/nginx/fastcgi_params;
        fastcgi_param SCRIPT_FILENAME $request_filename;
        # Debian's default leaves the port out.
        fastcgi_param HTTP_HOST $http_host;
        fastcgi_pass unix:${folder}/php.sock;
      }
    }`;
  return startNginx(folder, http, () => answers(url + PING));
}

async function readJsonLines(file) {
  return (await readFile(file, "utf8")).split("\n").slice(0, -1).map((line) => JSON.parse(line));
}

/** Starts a site with the posts of install.php. */
export async function startWordPress() {
  const folder = await mkdtemp(`${tmpdir()}/wordpress-`);
  const url = `http://127.0.0.1:${await freePort()}`;
  const daemons = [];
  let added = 0;
  const wordpress = {
    /** The origin's own address. */
    url,
    /** Sets the address that WordPress writes in links and redirects to. */
    setPublicUrl: (publicUrl) => writeFile(`${folder}/public-url`, publicUrl),
    /** Calls a PHP function of WordPress or of content.php. Arguments and result go as JSON. */
    async call(name, ...args) {
      const { stdout } = await run("php", [`${import.meta.dirname}/call.php`, `${folder}/www`, name, JSON.stringify(args)]);
      return JSON.parse(stdout);
    },
    /** A post with a title of its own. `fields` are those of `wp_insert_post`. */
    addPost: (fields = {}) => wordpress.call("Fixture\\addPost", `Story ${++added}`, fields),
    addUser: (role) => wordpress.call("Fixture\\addUser", `${role}-${++added}`, role),
    /** Every mail so far, with `to`, `subject` and `message`. */
    mail: () => readJsonLines(`${folder}/mail.jsonl`),
    /** Every request that has been answered, with `method`, `url`, `cookie` and `status`. */
    async requests() {
      // nginx logs after it answers, and does one thing at a time.
      await fetch(url + PING);
      return readJsonLines(`${folder}/requests.jsonl`);
    },
    async stop() {
      await Promise.all(daemons.map((daemon) => daemon.stop()));
      await rm(folder, { recursive: true });
    },
  };

  try {
    await Promise.all([copyWordPress(`${folder}/www`), wordpress.setPublicUrl(url)]);
    for (const start of [startMariaDb, startPhp, startWebServer]) daemons.push(await start(folder, url));
    await wordpress.call("Fixture\\install");
    await wordpress.call("Fixture\\seed");
  } catch (error) {
    await wordpress.stop();
    throw error;
  }
  return wordpress;
}
