import { execFile } from "node:child_process";
import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, messageOf, show } from "@execenv/core/adapter";
import { withoutInheritedDescriptors } from "@execenv/core/internal";
import { reasonSentence } from "../errors.ts";
import type { ClusterAccess, Fields } from "./kubeconfig.ts";

const MAX_SHOWN_STDERR = 1000;

interface Plugin {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
}

interface IssuedCredentials {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
}

/**
 * Runs the kubeconfig's `exec` plugin, and returns its credentials as fields of a kubeconfig user. The SDK's own runner
 * cannot be aborted, waits forever on a prompt, and quotes unparsable output, which may be secret, in its errors.
 */
export function runCredentialPlugin({ cluster, user }: ClusterAccess, abortSignal: AbortSignal): Promise<Fields> {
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
      // Close the pipes, which a child process of the plugin may still hold open.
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
    const { token, clientCertificateData, clientKeyData } = (JSON.parse(stdout) as { status: IssuedCredentials })
      .status;
    if (!token && !clientCertificateData) return undefined;
    if (!clientCertificateData) return { token };
    const [certificate, key] = [clientCertificateData, clientKeyData].map(base64);
    return { token, "client-certificate-data": certificate, "client-key-data": key };
  } catch {
    return undefined;
  }
}

function pluginFailure({ command, installHint }: Plugin, error: unknown, stderr: string): RemoteExecutionError {
  let problem = "printed no credential.";
  if (errorCode(error) === "ENOENT") problem = `is not installed. ${installHint ?? "Put it on PATH."}`;
  else if (errorCode(error)) problem = `could not run: ${reasonSentence(messageOf(error))}`;
  // Do not use the error's message here: it quotes the plugin's arguments, which may be secret.
  else if (error) problem = `failed. ${reasonSentence(stderr.slice(-MAX_SHOWN_STDERR))}`;
  const message = `The kubeconfig's credential plugin ${show(command)} ${problem}`;
  return failure("auth_failed", message, { reason: "credential_plugin" });
}
