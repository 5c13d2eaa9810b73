const BLOCK_BYTES = 512;
/** Offsets in a tar header. */
const FIELD = { mode: 100, uid: 108, gid: 116, checksum: 148, type: 156, mtime: 136, magic: 257 } as const;

/** A tar archive of one empty folder. Unpacked over an existing folder, it sets owner and mode and keeps the content. */
export function folderArchive(name: string, uid: number, gid: number): Buffer {
  const archive = Buffer.alloc(3 * BLOCK_BYTES);
  archive.write(`${name}/`);
  archive.write("0000755", FIELD.mode);
  writeId(archive, uid, FIELD.uid);
  writeId(archive, gid, FIELD.gid);
  archive.write(Math.floor(Date.now() / 1000).toString(8), FIELD.mtime);
  archive.write("5", FIELD.type);
  archive.write("ustar  ", FIELD.magic);
  archive.write(" ".repeat(8), FIELD.checksum);
  const checksum = archive.reduce((sum, byte) => sum + byte);
  archive.write(`${checksum.toString(8).padStart(6, "0")}\0`, FIELD.checksum);
  return archive;
}

/** Writes a uid or gid in GNU tar's binary format, since the octal format cannot hold more than 2,097,151. */
function writeId(archive: Buffer, id: number, offset: number): void {
  archive[offset] = 0x80;
  archive.writeUInt32BE(id, offset + 4);
}
