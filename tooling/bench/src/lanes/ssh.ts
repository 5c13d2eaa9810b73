import { once } from "node:events";
import { promisify } from "node:util";
import type { ClientChannel, Client as Connection } from "ssh2";
import type { CommandResult } from "./client.ts";
import type { Lane } from "./lane.ts";
import { filesBySftp, pipelinedFiles } from "./sftp.ts";

async function execBySsh2(connection: Connection, command: string): Promise<CommandResult> {
  const channel = await promisify<string, ClientChannel>(connection.exec.bind(connection))(command);
  const output = { stdout: "", stderr: "" };
  channel.setEncoding("utf8").on("data", (text: string) => (output.stdout += text));
  channel.stderr.setEncoding("utf8").on("data", (text: string) => (output.stderr += text));
  const [exitCode]: unknown[] = await once(channel, "close");
  return { ...output, exitCode };
}

export const ssh: Lane = {
  name: "ssh",
  async open(rig, route) {
    const [nodeSsh, connection, sftp] = [await rig.nodeSsh(route), await rig.ssh2(route), await rig.sftp(route)];
    const byNodeSsh = async (text: string): Promise<CommandResult> => {
      const { code, ...output } = await nodeSsh.execCommand(text, { noTrim: true });
      return { ...output, exitCode: code };
    };
    const exec = (text: string) => execBySsh2(connection, text);
    return {
      env: await rig.sshEnv(route),
      usual: { name: "node-ssh, SFTP", client: { ...filesBySftp(await nodeSsh.requestSFTP()), exec: byNodeSsh } },
      tuned: { name: "ssh2, setNoDelay, SFTP", client: { ...filesBySftp(sftp), exec } },
      byHand: { name: "ssh2, SFTP pipelined by hand", client: { ...pipelinedFiles(sftp), exec } },
    };
  },
};
