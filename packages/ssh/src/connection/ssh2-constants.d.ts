/** ssh2 throws if it is given an algorithm that it does not support, and only this private module lists them. */
declare module "ssh2/lib/protocol/constants.js" {
  const constants: Record<`${"DEFAULT" | "SUPPORTED"}_${"KEX" | "CIPHER" | "MAC" | "SERVER_HOST_KEY"}`, string[]>;
  export default constants;
}
