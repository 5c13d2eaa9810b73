// S3's replies are read for a few elements that hold plain text, which takes no parser.

const ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

export function valuesOf(xml: string, element: string): string[] {
  return [...xml.matchAll(new RegExp(`<${element}>([^<]*)</${element}>`, "g"))].map(([, text = ""]) =>
    text.replace(/&(?:#(\d+|x[\da-fA-F]+)|(\w+));/g, unescaped),
  );
}

function unescaped(match: string, number: string | undefined, name: string = ""): string {
  const code = Number(`0${number}`);
  if (code <= 0x10ffff) return String.fromCodePoint(code);
  return (Object.hasOwn(ENTITIES, name) && ENTITIES[name]) || match;
}

export function valueOf(xml: string, element: string): string | undefined {
  return valuesOf(xml, element)[0];
}

export function element(name: string, text: string): string {
  return `<${name}>${text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)}</${name}>`;
}
