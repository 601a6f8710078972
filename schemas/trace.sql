-- opcheck-trace/1. docs/traces.md says what the rows hold. A reader refuses any other table, view or trigger.
PRAGMA application_id = 1869636468; -- "opct"
PRAGMA user_version = 1;

-- One process. `setup` is a JSON object of versions and settings.
CREATE TABLE parts (part INTEGER PRIMARY KEY, rank INTEGER, setup TEXT);

-- `phase` is parameters, forward, backward, optimizer or calls. Both blobs are zlib streams.
-- `body` is a JSON object:
--   observations: for each tensor [module, number of the call or -1, label, shape, dtype, number of its summary]
--   modules: by module, what is new of its file, line, numbers, operators and traits
--   facts: of the chunk, such as its outermost module and the depth of each call
-- `summaries` has 61 little-endian float32 for each summary.
CREATE TABLE chunks (part INTEGER, step INTEGER, phase TEXT, body BLOB, summaries BLOB);
