-- The start of every script: reading marks, as mark.h lays them out and mark.c reads them.
-- It must run on Redis's Lua 5.1 and Dragonfly's 5.4. Lua's numbers cannot hold a time in
-- nanoseconds, and its `<` on strings follows the locale, so ranks are compared byte by byte.
local call, byte, char, sub, floor = redis.call, string.byte, string.char, string.sub, math.floor
local unpack = table.unpack or unpack
local ledger = KEYS[1]

local function too_new(mark)
  return mark and #mark > 0 and byte(mark) > 1
end

local function big_endian(number, size)
  if size == 0 then return end
  return floor(number / 256 ^ (size - 1)) % 256, big_endian(number, size - 1)
end

-- Feast's protobuf Timestamp as the first 10 bytes of a rank, and its seconds.
local function event_of(time)
  local seconds, nanos, at = 0, 0, 1
  while at <= #time do
    local tag, start, number, part = byte(time, at), at, 0, 128
    while part >= 128 do
      at = at + 1
      part = byte(time, at)
      if not part then return end
      if at - start <= 6 then number = number + part % 128 * 128 ^ (at - start - 1) end
    end
    -- Only a negative number is so long. Its low 42 bits have been read.
    if at - start > 6 then number = number - 2 ^ 42 end
    if tag == 8 then seconds = number elseif tag == 16 then nanos = number else return end
    at = at + 1
  end
  if nanos < 0 or nanos >= 1e9 or math.abs(seconds) >= 2 ^ 39 then return end
  return char(big_endian(seconds + 2 ^ 39, 5)) .. char(big_endian(nanos / 1000, 3))
    .. char(big_endian(nanos % 1000, 2)), seconds
end

local function matches(mark, event)
  return mark and #mark >= 47 and byte(mark) == 1 and sub(mark, 11, 18) .. '\0\0' == event
end

local function field_set(mark)
  return sub(mark, 38, 45)
end

-- Lua can pass only so many arguments at once.
local function call_in_parts(command, key, words)
  for first = 1, #words, 1000 do
    call(command, key, unpack(words, first, math.min(first + 999, #words)))
  end
end

-- Adds to `list` the 4-byte fields in `fields`, but for those that `kept` has.
local function add_fields(list, fields, kept)
  for at = 1, #fields, 4 do
    local field = sub(fields, at, at + 3)
    if not kept[field] then list[#list + 1] = field end
  end
  return list
end

local function fields_of(mark)
  return call('HGET', ledger, field_set(mark)) or ''
end
