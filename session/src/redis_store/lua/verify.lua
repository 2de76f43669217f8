#!lua flags=allow-oom
-- Deletes a session that has lost changes, and returns whether it did. ARGV has the field that
-- counts the changes on some Redis process, and the count that this process once reported.
if tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0) < tonumber(ARGV[2]) then
  return redis.call('DEL', KEYS[1])
end
return 0
