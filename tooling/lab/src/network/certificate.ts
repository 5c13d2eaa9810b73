import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../system/machine.ts";

/** A self-signed certificate and its key. */
export interface Certificate {
  /** As the options of a TLS server or client. */
  pem: { cert: string; key: string };
  certFile: string;
  keyFile: string;
}

/** Writes `cert.pem` and `key.pem` into a folder, for 127.0.0.1 and for `name`. The certificate is its own authority. */
export async function makeCertificate(folder: string, name: string): Promise<Certificate> {
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"];
  const subject = ["-subj", `/CN=${name}`, "-addext", `subjectAltName=IP:127.0.0.1,DNS:${name}`];
  await mkdir(folder, { recursive: true });
  await run("openssl", ["req", ...kind, ...subject, "-keyout", keyFile, "-out", certFile]);
  const [cert, key] = await Promise.all([readFile(certFile, "utf8"), readFile(keyFile, "utf8")]);
  return { pem: { cert, key }, certFile, keyFile };
}
