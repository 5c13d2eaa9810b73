const EXTENSIONS: Readonly<Record<string, string>> = {
  "application/pdf": "pdf",
  "application/vnd.ms-powerpoint": "ppt",
  "application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
  "audio/aac": "aac",
  "audio/aiff": "aiff",
  "audio/flac": "flac",
  "audio/mpeg": "mp3",
  "audio/ogg": "ogg",
  "audio/wav": "wav",
  "image/gif": "gif",
  "image/heic": "heic",
  "image/heif": "heif",
  "image/jpeg": "jpeg jpg",
  "image/png": "png",
  "image/webp": "webp",
  "video/3gpp": "3gpp",
  "video/mp4": "mp4",
  "video/mpeg": "mpeg mpg",
  "video/quicktime": "mov",
  "video/webm": "webm",
  "video/x-flv": "flv",
  "video/x-ms-wmv": "wmv",
  "video/x-msvideo": "avi",
};

/** The MIME type, if deepagents treats this extension as media. It reads media as bytes, and writes it as base64. */
export function mediaTypeOf(path: string): string | undefined {
  const extension = /[^/]\.(\w+)$/.exec(path)?.[1]?.toLowerCase() ?? "";
  return Object.keys(EXTENSIONS).find((type) => EXTENSIONS[type]?.split(" ").includes(extension));
}
