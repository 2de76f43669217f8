#!lua flags=allow-oom
-- Returns each key's record, or nil. ARGV has each session's new idle time in milliseconds, or 0
-- to leave the time as it is.
local records = {}
for index, key in ipairs(KEYS) do
  records[index] = redis.call('HGET', key, 'record')
  if ARGV[index] ~= '0' then
    redis.call('PEXPIRE', key, ARGV[index])
  end
end
return records
