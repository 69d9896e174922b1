-- Times are Unix milliseconds, and prices are cents.

CREATE TABLE users (
    id    TEXT PRIMARY KEY,
    phone TEXT NOT NULL UNIQUE, -- E.164
    name  TEXT NOT NULL         -- what other people see
);

CREATE TABLE products (
    id             TEXT PRIMARY KEY,
    category       TEXT NOT NULL,
    name           TEXT NOT NULL,
    picture        TEXT NOT NULL,
    description    TEXT NOT NULL,
    price          BIGINT NOT NULL CHECK (price >= 0),
    starting_stock INTEGER NOT NULL,
    stock          INTEGER NOT NULL CHECK (stock BETWEEN 0 AND starting_stock)
);

CREATE TABLE reviews (
    product_id TEXT NOT NULL REFERENCES products (id),
    user_id    TEXT NOT NULL REFERENCES users (id),
    rating     INTEGER NOT NULL CHECK (rating BETWEEN 1 AND 5),
    body       TEXT NOT NULL, -- as written: it is masked when read
    posted_at  BIGINT NOT NULL,
    PRIMARY KEY (product_id, user_id)
);
CREATE INDEX reviews_by_time ON reviews (product_id, posted_at);

CREATE TABLE orders (
    id         TEXT PRIMARY KEY,
    token      TEXT NOT NULL UNIQUE, -- holds even if Redis forgets that it was used
    user_id    TEXT NOT NULL REFERENCES users (id),
    product_id TEXT NOT NULL REFERENCES products (id),
    quantity   INTEGER NOT NULL CHECK (quantity > 0),
    total      BIGINT NOT NULL,
    status     TEXT NOT NULL CHECK (status IN ('unpaid', 'paid', 'cancelled')),
    placed_at  BIGINT NOT NULL,
    pay_by     BIGINT NOT NULL
);
CREATE INDEX orders_by_user ON orders (user_id, placed_at);
CREATE INDEX orders_by_deadline ON orders (status, pay_by);
