/** The parts named `file` of a form. Node's own parser is so slow that it would distort a benchmark. */
export function* filesOfForm(form: Buffer, contentType: string): Generator<{ name: string; content: Buffer }> {
  const delimiter = `\r\n--${/boundary="?([^";]+)/.exec(contentType)?.[1]}`;
  let start = form.indexOf(delimiter.trimStart());
  for (let end = form.indexOf(delimiter, start + 1); end >= 0; end = form.indexOf(delimiter, start + 1)) {
    const headersEnd = form.indexOf("\r\n\r\n", start);
    const headers = form.toString("utf8", start, headersEnd);
    const name = /; filename="([^"]*)"/.exec(headers)?.[1] ?? "";
    if (headers.includes('; name="file"')) yield { name, content: form.subarray(headersEnd + 4, end) };
    start = end;
  }
}
