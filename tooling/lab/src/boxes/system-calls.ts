/** The number of the `setsid` system call on this processor. Perl needs it, as the boxes lack its POSIX module. */
export const SETSID: number = process.arch === "arm64" ? 157 : 112;
