# Scrapes `throng --prometheus 9464`, whose figures change once a second.
scrape_configs:
  - job_name: throng
    scrape_interval: 1s
    static_configs:
      - targets: ["127.0.0.1:9464"]
