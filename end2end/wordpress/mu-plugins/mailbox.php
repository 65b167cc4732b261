<?php

// Keeps each mail as a line of JSON, and sends none.

declare(strict_types=1);

add_filter('pre_wp_mail', function (?bool $isSent, array $mail): bool {
    return (bool) file_put_contents(FIXTURE_FOLDER . '/mail.jsonl', json_encode($mail) . "\n", FILE_APPEND | LOCK_EX);
}, 10, 2);
