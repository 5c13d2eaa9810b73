/** The number of `setsid` on this processor, for Perl without its modules. */
export const SETSID: number = process.arch === "arm64" ? 157 : 112;
