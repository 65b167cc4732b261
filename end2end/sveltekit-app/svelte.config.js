import adapter from "@sveltejs/adapter-node";

export default { kit: { adapter: adapter({ out: ".svelte-kit/server", precompress: false }) } };
