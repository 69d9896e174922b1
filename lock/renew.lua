-- Extends a lease that is still held, and tells this server of the fence that its holder got.
--
-- Item   the token; the fence; the place that the holder waited in, or ""
-- Reply  for each call, 1 if the lease is held, or 0
for i = 1, calls do
  local key, value = call(i)
  local lock = parse(value)
  local holder = find(lock.h, ARGV[2 + 3 * i])
  if holder then
    lock.h[holder].deadline = now + ttl
  end
  lock.fence = math.max(lock.fence, ARGV[3 + 3 * i] + 0)
  remove(lock.w, ARGV[4 + 3 * i]) -- a quorum's holder is still in line where it was refused
  save(key, lock)
  replies[i] = holder and 1 or 0
end
return replies
