/** With `EXECENV_TESTS=all`, the tests also run what is left out to keep CI within its time. */
export const IS_THOROUGH = process.env.EXECENV_TESTS === "all";
