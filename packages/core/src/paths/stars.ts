/**
 * Wildcard matching: whether `items` matches the pattern `parts`, in which `star` matches any number of items. It
 * backtracks only to the last star, so the time is at most the product of the two lengths. A glob converted to a RegExp
 * can take exponential time.
 */
export function matchesWithStars<Part, Star extends Part>(
  parts: readonly Part[],
  items: ArrayLike<string>,
  star: Star,
  accepts: (part: Exclude<Part, Star>, item: string) => boolean,
): boolean {
  let part = 0;
  let afterStar = -1;
  let takenByStar = 0;
  for (let item = 0; item < items.length; ) {
    if (parts[part] === star) {
      afterStar = ++part;
      takenByStar = item;
    } else if (part < parts.length && accepts(parts[part] as Exclude<Part, Star>, items[item] as string)) {
      part++;
      item++;
    } else if (afterStar === -1) return false;
    else {
      part = afterStar;
      item = ++takenByStar;
    }
  }
  while (parts[part] === star) part++;
  return part === parts.length;
}
