import { execFile } from "node:child_process";
import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, messageOf, show } from "@execenv/core/adapter";
import { withoutInheritedDescriptors } from "@execenv/core/internal";
import { sentence } from "../errors.ts";
import type { Access, Fields } from "./kubeconfig.ts";

const MAX_SHOWN_STDERR = 1000;

interface Plugin {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
}

interface Issued {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
}

/**
 * Runs the user's `exec` plugin, and gives what it issued as a kubeconfig's fields. The SDK's own runner cannot be
 * stopped, lets a prompt wait for ever, and quotes output that it cannot parse.
 */
export function runCredentialPlugin({ cluster, user }: Access, abortSignal: AbortSignal): Promise<Fields> {
  const plugin = user.exec as Plugin;
  const spec = { interactive: false, cluster: plugin.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: plugin.apiVersion, kind: "ExecCredential", spec }),
  };
  return new Promise((resolve, reject) => {
    const options = { env, signal: abortSignal, killSignal: "SIGKILL" as const };
    const command = withoutInheritedDescriptors(plugin.command, plugin.args ?? [], options);
    const child = execFile(...command, options, (error, stdout, stderr) => {
      // A process that the plugin started may hold these open.
      for (const stream of child.stdio) stream?.destroy();
      const issued = error ? undefined : parse(stdout);
      if (issued) resolve(issued);
      else reject(pluginFailure(plugin, error, stderr));
    });
    child.stdin?.end();
  });
}

function clusterInfo({ extensions, ...cluster }: Fields): Fields {
  const named = Array.isArray(extensions) ? (extensions as Fields[]) : [];
  return { ...cluster, config: named.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension };
}

function parse(stdout: string): Fields | undefined {
  const base64 = (text: string | undefined): string | undefined => text && Buffer.from(text).toString("base64");
  try {
    const { token, clientCertificateData, clientKeyData } = (JSON.parse(stdout) as { status: Issued }).status;
    if (!token && !clientCertificateData) return undefined;
    if (!clientCertificateData) return { token };
    return {
      token,
      "client-certificate-data": base64(clientCertificateData),
      "client-key-data": base64(clientKeyData),
    };
  } catch {
    return undefined;
  }
}

function pluginFailure({ command, installHint }: Plugin, error: unknown, stderr: string): RemoteExecutionError {
  let problem = "printed no credential.";
  if (errorCode(error) === "ENOENT") problem = `is not installed. ${installHint ?? "Put it on PATH."}`;
  else if (errorCode(error)) problem = `could not run: ${sentence(messageOf(error))}`;
  // The message of a failed run holds the arguments, which may be secret.
  else if (error) problem = `failed. ${sentence(stderr.slice(-MAX_SHOWN_STDERR))}`;
  const message = `The kubeconfig's credential plugin ${show(command)} ${problem}`;
  return failure("auth_failed", message, { reason: "credential_plugin" });
}
