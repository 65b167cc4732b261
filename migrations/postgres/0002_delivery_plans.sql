-- What a delivery sends, as a JSON list. It is made once, so a change of config cannot make it skip an item.
CREATE TABLE delivery_plans (
    bust   BIGINT NOT NULL,
    target TEXT NOT NULL,
    items  TEXT NOT NULL,
    PRIMARY KEY (bust, target)
);

-- A receipt with a target that was given up is not confirmed.
UPDATE busts SET verdict = 'incomplete'
WHERE confirmed_at IS NOT NULL AND (verdict IS NULL OR verdict = 'verified') AND seq IN (
    SELECT bust FROM deliveries WHERE excuse LIKE '% gave it up.'
);
