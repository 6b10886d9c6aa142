import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    files: ["src/web/*.js", "tests/support/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "prefer-const": "error", "no-shadow": "error" },
  },
  {
    files: ["tests/system/runtimes/programs/*.js", "tests/bench/*.js", "tests/drill/programs/*.js"],
    languageOptions: { globals: globals.node, sourceType: "commonjs" },
  },
];
