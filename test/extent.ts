/** With `EXECENV_TESTS=all`, the tests also run the cases that CI leaves out to save time. */
export const IS_THOROUGH = process.env.EXECENV_TESTS === "all";
