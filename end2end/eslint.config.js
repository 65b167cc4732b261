import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/test-results", "**/.next", "**/.svelte-kit", "**/bench-*"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser }, parserOptions: { ecmaFeatures: { jsx: true } } } },
];
