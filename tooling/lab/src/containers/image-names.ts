/** The images in the lab's own daemon and cluster. The tag is not `latest`, which a kubelet would try to pull. */
export const IMAGES = {
  /** GNU tools, dash as `sh`, and bash. Runs as `lab`, who owns `/workspace`. */
  gnu: "execenv-lab/gnu:1",
  /** The same, with git. */
  git: "execenv-lab/git:1",
  /** BusyBox alone. Runs as root, and has no `/workspace`. */
  busybox: "execenv-lab/busybox:1",
  /** One static program, `/app`, and no shell. */
  noShell: "execenv-lab/no-shell:1",
  /** BusyBox with `ENTRYPOINT ["/bin/false"]`. */
  falseEntrypoint: "execenv-lab/false-entrypoint:1",
  /** BusyBox with `USER 1234`, who is in no passwd and has no home. It has no `/workspace`. */
  unknownUser: "execenv-lab/unknown-user:1",
  /** The same, but with a `/workspace` that belongs to root and holds `from-image.txt`. */
  rootWorkspace: "execenv-lab/root-workspace:1",
} as const;

export const PAUSE_IMAGE = "execenv-lab/pause:1";

/** The two images that every daemon and cluster of the lab has, also a borrowed one. */
export interface LaneImages {
  gnu: string;
  busybox: string;
}

/** The images to use on a contributor's own daemon or cluster: public ones, unless variables name others. */
export function borrowedImages(): LaneImages {
  return {
    gnu: process.env.EXECENV_LAB_IMAGE_GNU || "debian:12-slim",
    busybox: process.env.EXECENV_LAB_IMAGE_BUSYBOX || "busybox:1.36",
  };
}
