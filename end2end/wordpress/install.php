<?php

// Turns an empty database into a small news site.

declare(strict_types=1);

namespace Fixture;

const ADMINISTRATOR_ID = 1;
const SAMPLE_POST_ID = 1;
/** Each story's title, with its category and photo. */
const STORIES = [
    'Bridge reopens' => ['Transport', 'bridge.jpg'],
    'Ferry fares rise' => ['Transport', 'ferry.jpg'],
    'Library turns fifty' => ['Culture', 'library.jpg'],
];
/** More than the ten that fill one page of an index or of the REST API. */
const BRIEFS = 10;

function install(): void
{
    require_once ABSPATH . 'wp-admin/includes/upgrade.php';
    wp_install('Test Gazette', 'administrator', 'administrator@example.test', true, '', wp_generate_password());
    wp_delete_post(SAMPLE_POST_ID, true);
    update_option('permalink_structure', '/%year%/%monthnum%/%day%/%postname%/');
    // The next request builds them for these permalinks.
    delete_option('rewrite_rules');
}

/** Briefs are from 1 March 2024, the locked post from the 2nd, and stories from the 3rd. */
function seed(): void
{
    foreach (range(1, BRIEFS) as $number) {
        addPost("Brief $number", ['post_date' => sprintf('2024-03-01 09:%02d:00', $number)]);
    }
    addPost('Locked report', ['post_date' => '2024-03-02 09:00:00', 'post_password' => 'for-subscribers']);
    foreach (STORIES as $title => [$category, $photo]) {
        $story = addPost($title, ['post_date' => '2024-03-03 09:00:00', 'post_category' => [wp_create_category($category)]]);
        addPhoto($story['id'], $photo);
    }
}
