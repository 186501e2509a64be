// A plugin's JSON Schema as a list of fields, and what is typed into them as values.

const SIMPLE_TYPES = ["string", "number", "integer"];
const NESTING_LIMIT = 20;

const definitionOf = (reference, schema) => schema.$defs?.[reference.split("/").pop()];

/** Follows references, and reads "this or null" as this. */
function resolved(part, schema) {
  for (let depth = 0; depth < NESTING_LIMIT; depth++) {
    const { $ref, anyOf, ...rest } = part;
    const options = anyOf?.filter((option) => option.type !== "null");
    const inner = $ref ? definitionOf($ref, schema) : options?.length === 1 && options[0];
    if (!inner) break;
    part = { ...inner, ...rest };
  }
  return part;
}

function holdsSecret(part, schema, seen = new Set()) {
  if (part === null || typeof part !== "object" || seen.has(part)) return false;
  seen.add(part);
  const referred = typeof part.$ref === "string" ? definitionOf(part.$ref, schema) : null;
  return part.writeOnly === true || [referred, ...Object.values(part)].some((each) => holdsSecret(each, schema, seen));
}

function kindOf(part, schema) {
  if (part.enum || part.type === "boolean") return "choice";
  if (part.type === "array" && part.items && resolved(part.items, schema).type === "string") return "lines";
  return SIMPLE_TYPES.includes(part.type) ? part.type : "json";
}

export function fieldsOf(schema) {
  return Object.entries(schema.properties ?? {}).map(([name, declared]) => {
    const part = resolved(declared, schema);
    return {
      name,
      kind: kindOf(part, schema),
      choices: part.enum ?? [true, false],
      description: part.description,
      fallback: part.default,
      isRequired: schema.required?.includes(name) ?? false,
      isSecret: holdsSecret(declared, schema),
    };
  });
}

export function textOf(field, value) {
  if (value === undefined || value === null) return "";
  if (field.kind === "lines" && Array.isArray(value)) return value.join("\n");
  return field.kind === "string" ? String(value) : JSON.stringify(value);
}

/** Blank is null, which unsets the setting. Text that is not of the field's kind is undefined. */
export function valueOf(field, text) {
  if (!text.trim()) return null;
  if (field.kind === "string") return text;
  if (field.kind === "lines") return text.split("\n").map((line) => line.trim()).filter(Boolean);
  if (field.kind === "integer") return Number.isSafeInteger(Number(text)) ? Number(text) : undefined;
  if (field.kind === "number") return Number.isFinite(Number(text)) ? Number(text) : undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
