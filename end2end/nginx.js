import { writeFile } from "node:fs/promises";

import { startDaemon } from "./daemons.js";

const TEMPORARY_FILES = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

/** Starts nginx with `http` as its http block. It is one process of the current user, and writes only in `folder`. */
export async function startNginx(folder, http, isReady) {
  const temporaryPaths = TEMPORARY_FILES.map((kind) => `${kind}_temp_path ${folder}/${kind};`).join(" ");
  const config = `daemon off; master_process off; pid ${folder}/nginx.pid; events {} http { access_log off; ${temporaryPaths} ${http} }`;
  await writeFile(`${folder}/nginx.conf`, config);
  return startDaemon(["nginx", "-e", "stderr", "-c", `${folder}/nginx.conf`], { isReady });
}
