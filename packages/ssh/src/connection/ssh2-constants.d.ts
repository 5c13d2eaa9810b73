/** ssh2 throws for an algorithm that it lacks, and says nowhere else which it has. */
declare module "ssh2/lib/protocol/constants.js" {
  const constants: Record<`${"DEFAULT" | "SUPPORTED"}_${"KEX" | "CIPHER" | "MAC" | "SERVER_HOST_KEY"}`, string[]>;
  export default constants;
}
